package stream

import (
	"context"

	"github.com/farcall/farcall/peer"
)

// NewLoopback returns a Mux that receives what it sends, for the two ends of a local call.
func NewLoopback(maxItem int) *Mux {
	m := new(Mux)
	m.Init(loopback{m}, nil, maxItem)
	return m
}

// EndLocally closes the handler's end of a call on a loopback Mux, and gives the
// caller's end the length of the result. The answer itself does not pass through the Mux.
func (c *Call) EndLocally() {
	defer c.Close()
	if c.Writer == nil {
		return
	}
	length := c.Writer.stop(ErrOver)
	if caller := c.mux.find(key{c.cfg.ID, true}); caller != nil {
		_ = caller.Reader.end(length, nil) // fails only for a writer that breaks the rules
	}
}

// loopback is a [Conn] with no queue and no delay.
type loopback struct{ mux *Mux }

func (l loopback) Send(data []byte, d peer.Delivery) error {
	_, err := l.mux.Receive(data)
	if err == nil && d.Receipt != nil {
		d.Receipt(true)
	}
	return err
}

func (loopback) WaitRoom(context.Context, int, peer.Delivery) error { return nil }
func (loopback) MaxMessageSize() int                                { return 2 * maxChunk }
func (loopback) Room() int                                          { return maxUnacked }
func (loopback) Stats() peer.Stats                                  { return peer.Stats{} }
