package sender

import (
	"context"
	"math"
	"slices"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/presence"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica/internal/flight"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/protocol"
	"github.com/farcall/farcall/rpc3"
)

// A door follows each connection, and the client behind it, from its coming to its leaving.
type door struct {
	hub       *hub
	admission admission
	places    places
	byConn    map[*peer.Conn]*feed
	lastID    uint64
	welcomed  []*feed // their streams have yet to start
	departed  []*feed
	replaced  []*peer.Conn // they have ended, and their clients have others
}

func (d *door) open(h *hub) error {
	*d = door{hub: h, admission: admission{hub: h, door: d}, byConn: map[*peer.Conn]*feed{}, lastID: model.HostID}
	r, a := h.rpc, &d.admission
	err := errors.Join(
		r.Register(protocol.CallJoin, a.onJoin, rpc3.Guard(a.mayJoin)),
		r.Register(protocol.CallHello, a.onHello, rpc3.Guard(a.mayJoin)),
		r.Register(protocol.CallAck, d.onAck))
	if err != nil {
		return err
	}
	r.OnConnect(func(conn *peer.Conn) { d.feedOf(conn) })
	r.OnDisconnect(d.onDisconnect)
	h.hooks.ClaimFailures(d.onFailure)
	// A client that connected earlier may have asked to join while nobody listened.
	for _, conn := range r.Conns() {
		s := &d.feedOf(conn).stream
		s.check(s.Ordered.Call(protocol.CallInvite))
	}
	return nil
}

// feedOf returns the feed of conn. If there is none, it makes one for a new client.
func (d *door) feedOf(conn *peer.Conn) *feed {
	if f := d.byConn[conn]; f != nil {
		return f
	}
	d.lastID++
	c := d.hub.world.NewClient(d.lastID)
	c.Slot = d.hub.feeds.add(nil)
	f := d.connect(c, conn)
	if f.stream.Ended() {
		d.depart(f) // its OnDisconnect may have run already
	}
	return f
}

// connect gives a client, which has a slot, a new feed over conn.
func (d *door) connect(c *model.Client, conn *peer.Conn) *feed {
	h := d.hub
	f := &feed{hub: h, version: protocol.V1, client: c}
	c.Conn, h.feeds.list[c.Slot], d.byConn[conn] = conn, f, f
	f.viewer, f.views = h.relevance.NewViewer(c, f), h.watchers.NewViews(c.Slot)
	f.plan.feed, f.backlog.feed, f.stream.feed, f.updates.feed, f.bypass.feed = f, f, f, f, f
	f.stream.Link = protocol.NewLink(h.rpc, conn)
	f.updates.transport = transport.Of(conn)
	f.updates.offerer = h.hooks.Offerer(conn, protocol.CallUpdate, protocol.LooseChannel)
	f.limit(h.world.Limits.MaxSize)
	f.updates.transport.SetBacklog(protocol.OrderedChannel, protocol.MaxBacklog)
	f.updates.transport.BeforeClose(f.stream.beforeClose)
	return f
}

func (d *door) onDisconnect(conn *peer.Conn, cause error) {
	switch f := d.byConn[conn]; {
	case f == nil:
	case f.client.Conn != conn:
		d.replaced = append(d.replaced, conn)
	case f.client.Away: // a connection that was to take its place has been evicted
	case f.place != nil && presence.Lost(cause):
		d.linger(f)
	default:
		d.depart(f)
	}
}

// linger stops sending to a client, which keeps its place, its nodes and its view.
func (d *door) linger(f *feed) {
	h := d.hub
	f.state, f.client.Away, f.client.Synced = stopped, true, false
	f.forget()
	d.places.vacate(f.place, h.clock.read()+min(h.cfg.Linger, maxLinger))
	h.world.Game.Presence(f.client, model.WentAway, nil)
}

// maxLinger keeps a deadline from overflowing.
const maxLinger = math.MaxInt64 / 2

// seat gives the connection of f, whose types have been accepted, the place that
// it can claim, or else a new one. It returns the connection's feed from now on,
// which has departed if the game has evicted it meanwhile.
func (d *door) seat(f *feed, token string) (*feed, model.Presence) {
	conn := f.stream.Conn
	p := d.places.find(conn, token)
	wasAway := p != nil && p.feed.client.Away
	if p != nil && !wasAway {
		p.feed.stream.Conn.Abort(peer.ErrReplaced)
		d.linger(p.feed) // its OnAway may evict either of the two
	}
	if f.departed {
		return f, model.Joined
	}
	if p == nil || p.feed.departed {
		d.places.add(f, "")
		return f, model.Joined
	}
	old := p.feed
	if wasAway {
		d.replaced = append(d.replaced, old.stream.Conn)
	}
	d.depart(f) // the client that stood for the connection until now
	f.stream.discard()

	next := d.connect(old.client, conn)
	next.joins = f.joins
	if token != p.token {
		token = "" // whoever had the old one has lost the place
	}
	d.places.add(next, token) // first, so that a room's seat is held throughout
	d.places.remove(old)
	next.client.Away = false
	return next, model.Returned
}

// limit keeps the arguments of each generated call within a size.
func (f *feed) limit(maxSize int) {
	f.stream.maxCall = min(maxSize, f.hub.world.Limits.MaxSize, f.client.Conn.MaxMessageSize())
	f.updates.maxEntry = 8 * (min(protocol.MaxUpdate, f.stream.maxCall-protocol.CallOverhead) - protocol.MaxHeader)
}

// depart leaves the rest to Tick, so that OnDisconnect listeners can still hand the client's nodes to another.
func (d *door) depart(f *feed) {
	if !f.departed {
		d.places.remove(f)
		f.departed, f.state, f.client.Away = true, stopped, false
		d.departed = append(d.departed, f)
	}
}

// dismiss forgets the clients that have departed or have been away too long, and deals with their nodes.
func (d *door) dismiss() {
	h := d.hub
	for {
		p := d.places.expired(h.clock.now, h.cfg.MaxAway)
		if p == nil {
			break
		}
		d.depart(p.feed)
	}
	for _, conn := range d.replaced {
		delete(d.byConn, conn)
	}
	departed := d.departed
	d.departed, d.replaced = nil, nil
	for _, f := range departed {
		if f.joined {
			h.world.Game.Presence(f.client, model.Left, context.Cause(f.stream.Conn.Context()))
		}
	}
	var clients []*model.Client
	for _, f := range departed {
		f.forget()
		f.viewer.Close()
		h.feeds.remove(f.client.Slot)
		if d.byConn[f.stream.Conn] == f {
			delete(d.byConn, f.stream.Conn)
		}
		f.client.Slot = -1
		clients = append(clients, f.client)
	}
	h.world.Dismiss(clients)
}

// start begins the streams of as many welcomed clients as one tick has time for.
func (d *door) start() {
	for work := 0; len(d.welcomed) > 0 && work < maxJoinWork; {
		f := d.welcomed[0]
		d.welcomed[0] = nil
		d.welcomed = d.welcomed[1:]
		if f.state == welcomed {
			work += f.backlog.start()
		}
	}
}

func (d *door) onAck(caller *rpc3.Caller, batch, latest, missing uint64) {
	h, f := d.hub, d.byConn[caller.Conn()]
	switch {
	case f == nil || f.state == waiting || f.state == stopped:
		return
	case batch > f.ledger.last || latest > f.updates.log.Last():
		f.stop("the client acknowledged what it was never sent")
		return
	}
	f.updates.acknowledge(flight.Window{Latest: latest, Earlier: ^missing}, h.clock.read())
	if batch <= f.ledger.confirmed {
		return
	}
	f.views.Free(f.ledger.confirm(batch, h.clock.attended))
	if batch >= f.ledger.needed {
		clear(f.views.Fenced)
	}
	f.updates.unpark()
	if !f.client.Synced && f.ledger.syncedAt != 0 && batch >= f.ledger.syncedAt {
		f.client.Synced = true
		h.world.Game.Synced(f.client)
	}
}

// onFailure disconnects a client that could not take one of replication's own calls.
func (d *door) onFailure(conn *peer.Conn, failure *errors.Remote) (claimed bool) {
	f := d.byConn[conn]
	if f == nil || !slices.Contains([]string{protocol.CallWelcome, protocol.CallSync, protocol.CallUpdate}, failure.Function) {
		return false
	}
	if f.state != stopped {
		f.stop("the client could not take the world: " + failure.Error())
	}
	return true
}
