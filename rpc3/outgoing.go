package rpc3

import (
	"context"
	"fmt"
	"slices"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/names"
)

// headroom is kept free before the arguments, for a head that differs between recipients.
const headroom = 96

// An outgoing is a call whose arguments have been encoded.
type outgoing struct {
	rpc      *RPC
	name     string
	call     message.Call
	delivery peer.Delivery
	buf      *buffer
	size     int // of the message that sendTo last tried
	// shared holds the message without and with its name, if recipients share it.
	shared [2][]byte

	// stuck is nil unless the call is a pool's. It closes when the replica is silent.
	stuck <-chan struct{}
}

// prepare checks and encodes a call into o, which must then be released.
func (t *Target) prepare(o *outgoing, flags message.Flags, name string, args []any) error {
	o.rpc, o.name, o.call.Flags = t.rpc, name, flags
	o.delivery = peer.Delivery{Reliability: t.reliability, Priority: t.priority, Channel: uint8(t.channel)}
	switch err := checkName(name); {
	case err != nil:
		return o.unsent("%w", err)
	case t.rpc == nil:
		return o.unsent("the Target is a zero one; get one from an RPC's All, To, Except or Local, or from a Group or a Pool")
	case t.channel < 0 || t.channel >= peer.Channels:
		return o.unsent("channel %d is not from 0 to %d", t.channel, peer.Channels-1)
	case t.reliability > peer.UnreliableSequenced:
		return o.unsent("there is no %v", t.reliability)
	case t.priority > peer.Low:
		return o.unsent("there is no %v", t.priority)
	}
	if t.extras != nil && (t.extras.hedge < 0 || t.extras.hedge > 0 && !t.idempotent) {
		return o.unsent("Hedge(%v) needs a time that is not negative, and an Idempotent target", t.extras.hedge)
	}
	if t.method {
		o.call.Flags |= message.Method
		o.call.Object = uint64(t.id | idOf(t.object))
		if o.call.Object == 0 {
			return o.unsent("%w: its object is nil, or in no netid.Manager", errors.ObjectDoesNotExist)
		}
	}
	if t.extras != nil && len(t.extras.headers) > 0 {
		o.call.Flags, o.call.Headers = o.call.Flags|message.Headed, t.extras.headers
		if len(o.call.Headers) > message.MaxHeaders {
			return o.unsent("%w", headersTooLarge(o.call.Headers))
		}
	}
	if t.timed {
		o.call.Flags, o.call.Micros = o.call.Flags|message.Timed, t.micros
	}
	if err := o.encode(args); err != nil {
		return err
	}
	if t.audience != local {
		o.call.Index = o.buf.indexOf(name)
	}
	return nil
}

func (o *outgoing) encode(args []any) error {
	count := len(args)
	for _, arg := range args {
		if _, skip := arg.(*Caller); skip {
			count--
		}
	}
	b := newBuffer()
	b.prepare(o.rpc, forArguments)
	// The encoder sees only what the receiver's limits apply to, which is not the headroom.
	encoded := codec.AppendArrayLen(b.bytes[headroom:headroom], count)
	n := 0
	for _, arg := range args {
		if _, skip := arg.(*Caller); skip {
			continue
		}
		n++
		var err error
		encoded, err = b.encoder.Append(encoded, arg)
		if err != nil {
			b.release()
			if isIterator(arg) { // that of a request has been taken out
				err = errors.New("only a request can have a stream; use Invoke")
			}
			return o.unsent("argument %d: %w", n, err)
		}
	}
	b.bytes = append(b.bytes[:headroom], encoded...) // already in place, unless they outgrew the buffer
	o.buf = b
	return nil
}

func (o *outgoing) release() { o.buf.release() }

func (o *outgoing) args() []byte { return o.buf.bytes[headroom:] }

func (o *outgoing) errorf(format string, args ...any) error {
	return callError(o.name, fmt.Errorf(format, args...))
}

func callError(name string, err error) error { return fmt.Errorf("rpc3: call %q: %w", name, err) }

// message returns the whole message, which the next use of o may overwrite
// unless the delivery is shared.
func (o *outgoing) message(named bool) []byte {
	name, shared := "", &o.shared[0]
	if named {
		name, shared = o.name, &o.shared[1]
	}
	if *shared != nil {
		return *shared
	}
	var space [headroom]byte
	head := o.call.AppendHead(space[:0], name)
	if len(head) <= headroom && !o.delivery.Shared {
		start := headroom - len(head)
		copy(o.buf.bytes[start:], head)
		return o.buf.bytes[start:]
	}
	whole := slices.Concat(head, o.args())
	if o.delivery.Shared {
		*shared = whole
	}
	return whole
}

// sendTo queues the call on one connection, and never blocks.
func (o *outgoing) sendTo(s *session) error {
	d := &o.delivery
	known, channel := s.known.Channels(o.call.Index), uint64(1)<<d.Channel
	// An ordered or sequenced call arrives after the ordered ones before it, and so after a name that they carried.
	follows := !d.Control && d.Reliability != peer.Reliable && d.Reliability != peer.Unreliable
	named := known&names.Confirmed == 0 && (!follows || known&channel == 0)
	msg := o.message(named)
	o.size = len(msg)
	if err := s.conn.Send(msg, *d); err != nil {
		return err
	}
	if named && !d.Control && d.Reliability == peer.ReliableOrdered {
		s.known.Add(uint64(o.call.Index), channel)
	}
	return nil
}

// retryWhenRoom takes the error of sendTo. While that is a full queue, it waits for room and tries again.
func (o *outgoing) retryWhenRoom(ctx context.Context, s *session, err error) error {
	for errors.Is(err, peer.ErrQueueFull) {
		if err := o.waitRoom(ctx, s.conn); err != nil {
			return err
		}
		err = o.sendTo(s)
	}
	return err
}
