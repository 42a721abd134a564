package rpc3

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/names"
)

func init() { rpchook.Of = func(rpc any) rpchook.RPC { return hooks{rpc.(*RPC)} } }

// hooks implements [rpchook.RPC].
type hooks struct{ rpc *RPC }

func (h hooks) Intercepted() bool { return len(h.rpc.outgoing.all()) > 0 }

func (h hooks) AfterPoll(fn func()) { h.rpc.afterPoll.add(fn) }

func (h hooks) Rooms() *rpchook.Rooms { return &h.rpc.rooms }

func (h hooks) Serves(conn *peer.Conn) bool { return h.rpc.sessions.of(conn) != nil }

func (h hooks) Streams(conn *peer.Conn) []rpchook.Stream {
	if s := h.rpc.sessions.of(conn); s != nil {
		return s.streams.Stats()
	}
	return nil
}

func (h hooks) ClaimFailures(claim func(*peer.Conn, *errors.Remote) bool) {
	h.rpc.listeners.claimFailure.add(claim)
}

func (h hooks) Offerer(conn *peer.Conn, name string, channel uint8) rpchook.Offerer {
	return &offerer{rpc: h.rpc, transport: transport.Of(conn), conn: conn, name: name, channel: channel}
}

// An offerer makes one function's calls on one connection as offers. It is for one goroutine at a time.
type offerer struct {
	rpc       *RPC
	transport transport.Conn
	// head opens each message once the other end has confirmed the name's index. Until then it is empty.
	head     []byte
	headRoom [8]byte
	channel  uint8

	conn *peer.Conn
	name string
}

// The MessagePack that opens an array of one element, and binary data with a length of one or two bytes.
const arrayOfOne, binary8, binary16 = 0x91, 0xc4, 0xc5

// Offer implements [rpchook.Offerer].
func (f *offerer) Offer(data []byte, tag uint64, scratch *[]byte) bool {
	if chain := f.rpc.outgoing.all(); len(chain) > 0 || len(f.head) == 0 {
		return f.offerInFull(data, tag, chain)
	}
	msg := append(append((*scratch)[:0], f.head...), arrayOfOne)
	if len(data) <= math.MaxUint8 {
		msg = append(msg, binary8, byte(len(data)))
	} else {
		msg = binary.BigEndian.AppendUint16(append(msg, binary16), uint16(len(data)))
	}
	msg = append(msg, data...)
	f.transport.Offer(f.channel, msg, tag)
	*scratch = msg
	return true
}

// offerInFull takes the way of any other call, up to the send queue.
func (f *offerer) offerInFull(data []byte, tag uint64, chain []*Interceptor) (offered bool) {
	s := f.rpc.sessions.of(f.conn)
	target := Target{rpc: f.rpc, reliability: peer.Unreliable, channel: int(f.channel)}
	var o outgoing
	if s == nil || target.prepare(&o, 0, f.name, []any{data}) != nil {
		return false
	}
	defer o.release()
	confirmed := s.known.Channels(o.call.Index)&names.Confirmed != 0
	if confirmed {
		f.head = (&message.Call{Index: o.call.Index}).AppendHead(f.headRoom[:0], "")
	}
	// Whatever an interceptor makes of the call, the caller finds out only whether it was offered.
	_ = o.intercept(context.Background(), chain, f.conn, func(context.Context) error {
		msg := o.message(!confirmed)
		if offered || len(msg) > peer.MaxDatagram { // it is being repeated, or has gained headers
			return f.conn.Send(msg, o.delivery)
		}
		f.transport.Offer(f.channel, msg, tag)
		offered = true
		return nil
	})
	return offered
}
