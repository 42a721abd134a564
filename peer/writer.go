package peer

import (
	"runtime"
	"sync"

	"github.com/farcall/farcall/peer/internal/frame"
	"github.com/farcall/farcall/peer/internal/link"
)

// Only the holder of a connection's pen feeds its lanes. That is the handshake
// at first, the teardown at last, and in between one of the peer's writers, or
// a caller with Delivery.Now.
const (
	penFree = iota
	penTaken
	penWanted // taken, and there is news since its holder last looked
)

// signal says that there may be something to write, or that the connection has ended.
func (c *Conn) signal() {
	if c.hasEnded() {
		offer(c.wake, struct{}{})
	}
	for c.pen.Load() != penWanted && !c.pen.CompareAndSwap(penTaken, penWanted) {
		if c.pen.CompareAndSwap(penFree, penTaken) {
			c.peer.writers.Go((*writer)(c))
			return
		}
	}
}

// A writer is a Conn as a task for the peer's writers, which holds the pen.
// Whoever signals usually has more to send, and one yield lets that share the packet.
type writer Conn

func (w *writer) Run() {
	c := (*Conn)(w)
	for {
		c.pen.Store(penTaken)
		if c.hasEnded() {
			go c.finish()
			return
		}
		c.write()
		if c.pen.CompareAndSwap(penTaken, penFree) {
			return
		}
		runtime.Gosched()
	}
}

var outputs = sync.Pool{New: func() any {
	out := new(frame.Output)
	out.Reliable.Data = make([]byte, 0, link.MaxBundle)
	out.Unreliable.Data = make([]byte, 0, link.MaxBundle)
	return out
}}

// write moves messages into the lanes until it runs out of them, or of room.
func (c *Conn) write() {
	for c.writeOnce() {
		continue
	}
}

// writeOnce sends a bundle in each lane, and reports whether more may go now.
func (c *Conn) writeOnce() (more bool) {
	if manner(c.manner.Load()) > gracefully || !c.sender.Ready() || !c.lanes.Room() {
		return false
	}
	out, _ := outputs.Get().(*frame.Output)
	defer outputs.Put(out)
	c.sender.Fill(out, c.lanes.Settled(false))
	if b := &out.Unreliable; len(b.Data) > 0 {
		c.lanes.SendUnreliable(b.Data, b.Receipts)
	}
	if b := &out.Reliable; len(b.Data) > 0 {
		c.lanes.SendReliable(b.Data, b.Receipts)
	}
	for _, receipt := range out.Lost {
		receipt(false)
	}
	out.Lost, out.Reliable.Receipts, out.Unreliable.Receipts = nil, nil, nil
	return out.More || out.Unsettled && c.lanes.Settled(true)
}
