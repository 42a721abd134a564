// Package native is the carrier of connections over Farcall's own UDP protocol:
// a link with its two lanes, and the router that finds a packet's connection.
package native

import (
	"errors"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/packet"
	"github.com/farcall/farcall/internal/warm"
	"github.com/farcall/farcall/peer/internal/handshake"
	"github.com/farcall/farcall/peer/internal/lane"
	"github.com/farcall/farcall/peer/internal/link"
)

// maxRenewing bounds the renewals that a link repeats for want of an acknowledgement.
const maxRenewing = 16

// A Carrier implements [carrier.Carrier].
type Carrier struct {
	arrival warm.List // what a packet touches on its way up; only the socket's reader uses it
	link    *link.Link
	lanes   *lane.Lanes
	events  carrier.Events
	router  *Router
	localID uint32
	dialled bool

	// A reset token is good for one address, so a listener renews it when its dialler moves.
	renewal  handshake.Renewal // the dialler's latest; the router's lock guards it
	moves    uint64            // the listener's count; only the socket's reader uses it
	renewing []<-chan struct{} // renewals that may not have arrived; only that reader uses them
	closed   atomic.Bool
}

// Announce implements [carrier.Carrier], as do the methods that follow.
func (c *Carrier) Announce(notice []byte) <-chan struct{} { return c.link.Announce(notice) }

// Setup returns SCTP's token and, from a listener, the reset token.
func (c *Carrier) Setup() carrier.Setup {
	setup := carrier.Setup{Parameters: c.lanes.Token()}
	if !c.dialled {
		setup.ResetToken = c.router.cfg.Tokens.For(c.link.Remote(), c.localID)
	}
	return setup
}

// Connect sets SCTP up.
func (c *Carrier) Connect(remote carrier.Setup, version int) error {
	c.link.Speak(version)
	if c.dialled {
		c.router.renew(c, handshake.Renewal{Token: remote.ResetToken})
	}
	return c.lanes.Connect(remote.Parameters)
}

// Start begins to deliver.
func (c *Carrier) Start() { c.lanes.Start() }

// BundleSize is what fits a packet.
func (*Carrier) BundleSize() int { return link.MaxBundle }

// Ready asks congestion control.
func (c *Carrier) Ready() bool { return c.lanes.Ready() }

// Capacity asks congestion control.
func (c *Carrier) Capacity() (now int, rate float64) { return c.link.Capacity() }

// Send seals a parcel into one packet or two.
func (c *Carrier) Send(p *carrier.Parcel, batch *packet.Batch) { c.lanes.Send(p, batch) }

// Drained goes by SCTP's acknowledgements.
func (c *Carrier) Drained() (drained bool, progress uint64) { return c.lanes.Drained() }

// Remote follows the other end when it moves.
func (c *Carrier) Remote() netip.AddrPort { return c.link.Remote() }

// Stats counts lost reliable bundles as in flight until they have arrived.
func (c *Carrier) Stats() carrier.Stats {
	s := c.link.Stats()
	s.InFlight = max(s.InFlight, c.lanes.Unacknowledged())
	return s
}

// Close frees the connection's ID too.
func (c *Carrier) Close() {
	c.link.Close()
	c.lanes.Close()
	if !c.closed.Swap(true) {
		c.router.Release(c.localID)
	}
}

// SurveySend implements [warm.Sender].
func (c *Carrier) SurveySend(list *warm.List) {
	warm.Add(list, &c.link)
	c.lanes.SurveySend(list)
}

// receive takes a sealed packet from the socket's reader.
func (c *Carrier) receive(sealed []byte, from netip.AddrPort) {
	c.arrival.Load()
	c.link.Receive(sealed, from)
	if c.arrival.Due() {
		c.lanes.SurveyReceive(&c.arrival)
		warm.AddReceive(&c.arrival, c.events)
	}
}

// linkEvents hears a Carrier's link. What is not about lanes or reset tokens goes straight to the owner.
type linkEvents struct {
	carrier.Events
	c *Carrier
}

func (e linkEvents) Accepting() bool { return e.c.lanes.Accepting() }

func (e linkEvents) Payload(sack []byte, chunks []link.Chunk, datagram []byte) {
	e.c.lanes.Payload(sack, chunks, datagram)
}

func (e linkEvents) Notice(notice []byte) {
	if notice[0] != handshake.NoticeToken || !e.c.dialled {
		e.Events.Notice(notice)
	} else if renewal, ok := handshake.ParseRenewal(notice[1:]); ok {
		e.c.router.renew(e.c, renewal)
	} else {
		e.Broken(errors.New("malformed notice"))
	}
}

func (e linkEvents) Moved(to netip.AddrPort) {
	e.Events.Moved(to)
	c := e.c
	if c.dialled {
		return
	}
	c.renewing = slices.DeleteFunc(c.renewing, isClosed)
	if len(c.renewing) == maxRenewing {
		e.Broken(carrier.ErrRestless)
		return
	}
	c.moves++
	renewal := handshake.Renewal{Moves: c.moves, Token: c.router.cfg.Tokens.For(to, c.localID)}
	c.renewing = append(c.renewing, c.link.Announce(renewal.Notice()))
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
