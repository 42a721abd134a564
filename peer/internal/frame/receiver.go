package frame

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/farcall/farcall/internal/wire"
)

// maxBacklog is the cost of unreliable messages that may wait on one channel.
// Further ones are shed.
const maxBacklog = 1 << 20

var errMalformed = errors.New("malformed frame")

// A Delivery is a message that is ready for the layer above, which owns Data.
type Delivery struct {
	Data    []byte
	Mode    Mode
	Channel uint8
}

// A Sink takes a Receiver's results.
type Sink interface {
	// Deliver takes a message. Unless it is a control message, Receiver.Release must follow.
	Deliver(Delivery)
	// Writable says that the Sender has something new to send. It may come from Release.
	Writable()
}

// An account tracks what a channel holds. Release changes it from any goroutine.
type account struct {
	received  atomic.Uint64 // reliable cost
	released  atomic.Uint64
	announced atomic.Uint64 // what the other end has been told of released
	backlog   atomic.Int64  // unreliable cost
}

// A Receiver turns one connection's bundles into messages. Receive, Grown and
// Discard are for one goroutine at a time; the rest is safe for concurrent use.
type Receiver struct {
	sender     *Sender
	sink       Sink
	maxMessage int
	lend       bool
	latest     uint8 // the channel of the latest frame

	partials map[uint64]*partial
	control  atomic.Int64 // the cost of partial control messages
	unfilled atomic.Int64 // bytes that are accounted for, but have no memory yet
	shed     atomic.Uint64
	grown    int // since Grown
	orders   [Channels]order
	accounts [Channels]account
}

// NewReceiver returns a Receiver that exchanges credit through sender.
func NewReceiver(sender *Sender, sink Sink, maxMessage int) *Receiver {
	return &Receiver{sender: sender, sink: sink, maxMessage: maxMessage}
}

// Lend lets the data of an unreliable delivery be part of the bundle that Receive
// was given. It must come before the first Receive.
func (r *Receiver) Lend() { r.lend = true }

// Receive takes a bundle, and does not keep it. After an error the connection must end.
func (r *Receiver) Receive(bundle []byte, reliable bool) error {
	in := wire.Read(bundle)
	for in.More() {
		header := in.Byte()
		kind, channel := header>>kindShift, header&(Channels-1)
		if Mode(kind).reliable() != reliable {
			return errors.New("frame in the wrong lane")
		}
		r.latest = channel
		var err error
		switch kind {
		case kindCredit:
			if total := in.Uvarint(); in.OK() && !r.sender.credit(int(channel), total) {
				return errors.New("credit for more than was sent")
			}
			r.sink.Writable()
		case kindFragment:
			err = r.fragment(&in, channel)
		default:
			err = r.run(&in, Mode(kind), channel)
		}
		if err != nil {
			return err
		}
	}
	if !in.OK() {
		return errMalformed
	}
	return nil
}

func readPosition(in *wire.Reader, m Mode) (p position) {
	if m != Control {
		p.ordered = in.UvarintMax(math.MaxInt64)
	}
	if m != Control && m != ReliableOrdered {
		p.sequenced = in.UvarintMax(math.MaxInt64)
	}
	return p
}

// run takes consecutive messages of one mode and channel.
func (r *Receiver) run(in *wire.Reader, mode Mode, channel uint8) error {
	at := readPosition(in, mode)
	start, total, count := in.Peek(), 0, uint64(0)
	for in.More() {
		n := in.Uvarint()
		if n == 0 {
			break
		}
		if n-1 > uint64(r.maxMessage) {
			return errMalformed
		}
		total += cost(len(in.Bytes(n - 1)))
		count++
	}
	if !in.OK() {
		return errMalformed
	}
	if mode.reliable() {
		if err := r.reserve(mode, channel, total); err != nil {
			return err
		}
	} else if backlog := &r.accounts[channel].backlog; backlog.Load() < maxBacklog {
		backlog.Add(int64(total))
	} else {
		r.shed.Add(count)
		return nil
	}
	r.grown += total

	messages := start[:len(start)-len(in.Peek())]
	early := mode.sequenced() && at.ordered > r.orders[channel].next
	if !r.lend || mode.reliable() || early {
		// One copy serves the run, and a waiting message pins no other channel's bytes.
		messages = bytes.Clone(messages)
	}
	own := wire.Read(messages)
	for own.More() {
		n := own.Uvarint()
		if n == 0 {
			break
		}
		if err := r.arrive(Delivery{own.Bytes(n - 1), mode, channel}, at); err != nil {
			return err
		}
		at = at.after(mode)
	}
	return nil
}

// reserve charges reliable messages to their channel's credit.
func (r *Receiver) reserve(mode Mode, channel uint8, n int) error {
	if mode == Control {
		return nil
	}
	a := &r.accounts[channel]
	// The sender may begin a message of any size while it has any credit left.
	if a.received.Add(uint64(n))-a.announced.Load() > Window+uint64(cost(r.maxMessage)) {
		return fmt.Errorf("channel %d exceeded its credit", channel)
	}
	return nil
}

// Release returns the credit of a delivered message.
func (r *Receiver) Release(mode Mode, channel uint8, size int) {
	a := &r.accounts[channel]
	switch {
	case mode == Control:
	case !mode.reliable():
		a.backlog.Add(-int64(cost(size)))
	default:
		released := a.released.Add(uint64(cost(size)))
		for told := a.announced.Load(); released >= told+Window/4; told = a.announced.Load() {
			if a.announced.CompareAndSwap(told, released) {
				r.sender.Grant(int(channel), released)
				r.sink.Writable()
			}
		}
	}
}

// Held returns the memory that received messages take until they are released.
func (r *Receiver) Held() int {
	total := r.control.Load() - r.unfilled.Load()
	for i := range r.accounts {
		a := &r.accounts[i]
		released := a.released.Load()
		total += int64(a.received.Load()-released) + a.backlog.Load()
	}
	return int(min(max(total, 0), math.MaxInt))
}

// Grown returns the most by which Held has risen since the last call.
func (r *Receiver) Grown() (n int) {
	n, r.grown = r.grown, 0
	return n
}

// Discard lets go of the messages that are unfinished or not yet due. Nothing
// may be received after it.
func (r *Receiver) Discard() { r.orders, r.partials = [Channels]order{}, nil }

// Shed returns how many unreliable messages were dropped for want of room.
func (r *Receiver) Shed() uint64 { return r.shed.Load() }
