package rpc3

import (
	"net"
	"time"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
)

// A Caller says where a call came from. A handler's *Caller parameter is filled
// in, not sent, and is nil on a local call. Among a call's arguments a *Caller
// is skipped, so a function can pass all of its own on.
//
// Every method is safe on nil, and for concurrent use. A handler may keep its Caller.
type Caller struct {
	session   *session
	function  string
	object    netid.Networked
	timestamp time.Time
	headers   string     // message.Headers, in a form that keeps Caller comparable
	reply     *replySlot // nil for a one-way call
}

// Conn returns the connection that the call came over.
func (c *Caller) Conn() *peer.Conn {
	if c == nil {
		return nil
	}
	return c.session.connOrNil()
}

// Addr returns the sender's address.
func (c *Caller) Addr() net.Addr {
	if conn := c.Conn(); conn != nil {
		return conn.RemoteAddr()
	}
	return nil
}

// Peer returns the peer at this end that the call arrived at.
func (c *Caller) Peer() *peer.Peer {
	if conn := c.Conn(); conn != nil {
		return conn.Peer()
	}
	return nil
}

// RPC returns the RPC that is running the call.
func (c *Caller) RPC() *RPC {
	if c == nil || c.session == nil {
		return nil
	}
	return c.session.rpc
}

// Function returns the name that was called.
func (c *Caller) Function() string {
	if c == nil {
		return ""
	}
	return c.function
}

// Object returns the object that a method was called on, or that a slot is bound to.
func (c *Caller) Object() netid.Networked {
	if c == nil {
		return nil
	}
	return c.object
}

// Time returns the time that the sender gave to [Target.At], on our clock, or
// the zero time if it gave none. It is the sender's claim, and may be any time.
func (c *Caller) Time() time.Time {
	if c == nil {
		return time.Time{}
	}
	return c.timestamp
}

// ShuttingDown returns a channel that closes when the peer at this end begins to
// shut down, or closes. [peer.Peer.Shutdown] waits for open streams, so a handler
// whose stream has no end of its own should then end it. On a local call the channel never closes.
func (c *Caller) ShuttingDown() <-chan struct{} {
	if p := c.Peer(); p != nil {
		return transport.PeerOf(p).Stopping()
	}
	return nil
}

// Deref makes an argument that sends obj's contents along with its ID. They
// overwrite the receiver's object before the handler runs, once the whole call
// has proved valid. The function must be registered with [AllowDeref].
func Deref(obj netid.Networked) codec.Contents { return codec.Deref(obj) }
