package stream

import (
	"context"
	"sync"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/fifo"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/message"
)

const (
	// A Data message has up to maxChunk bytes. The pump waits rather than cut one below minChunk.
	minChunk, maxChunk = 2 << 10, 16 << 10
	// chunkOverhead is about what a message costs in the connection's queue, beyond its bytes.
	chunkOverhead = 64
	// The pump keeps twice the congestion window unacknowledged, within these bounds.
	minUnacked, maxUnacked = 8 << 10, 2 << 20
)

var (
	writerPool fifo.Pool[*Writer]
	chunks     = sync.Pool{New: func() any { return new([message.MaxStreamHead + maxChunk]byte) }}
)

// A pump moves the writers' bytes to the connection, a chunk of each in turn.
//
// Those chunks share a queue with replies, and nothing overtakes them there. So the
// pump hands over only what congestion control will soon let out, and the rest stays
// with the writers. It has a goroutine only while it has something to send.
type pump struct {
	conn Conn

	mu      sync.Mutex
	ready   fifo.Queue[*Writer]
	unacked int // the cost of the chunks that have no receipt yet
	running bool
	started bool // ready has been made
}

func (p *pump) enqueue(w *Writer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.started {
		p.ready, p.started = writerPool.Queue(), true
	}
	p.ready.Push(w)
	p.wake()
}

func (p *pump) acknowledged(cost int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unacked -= cost
	p.wake()
}

// wake needs p.mu held.
func (p *pump) wake() {
	if !p.running && p.ready.Len() > 0 {
		p.running = true
		go p.run()
	}
}

func (p *pump) run() {
	space, _ := chunks.Get().(*[message.MaxStreamHead + maxChunk]byte)
	defer chunks.Put(space)
	largest := min(maxChunk, p.conn.MaxMessageSize()-message.MaxStreamHead)
	for {
		w, room, last := p.next(p.budget())
		if w == nil {
			return
		}
		if chunk := w.take(space[:0], min(room, largest)); len(chunk) > 0 {
			if err := p.send(chunk, last); err != nil {
				w.stop(err)
			}
		}
		w.sent()
	}
}

// budget returns how much may be unacknowledged.
func (p *pump) budget() int {
	window := p.conn.Room() + p.conn.Stats().SendQueue
	return min(max(2*window, minUnacked), maxUnacked)
}

// next returns the writer whose turn it is, how much it may send, and whether no
// other waits. If it returns nil, the pump has stopped running.
func (p *pump) next(budget int) (w *Writer, room int, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	room = budget - p.unacked
	if p.ready.Len() == 0 || room < minChunk {
		p.running = false
		return nil, 0, false
	}
	w = p.ready.Pop()
	return w, room, p.ready.Len() == 0
}

func (p *pump) send(chunk []byte, last bool) error {
	cost := len(chunk) + chunkOverhead
	p.mu.Lock()
	p.unacked += cost
	p.mu.Unlock()
	d := control
	d.Now, d.Receipt = last, func(bool) { p.acknowledged(cost) }
	err := p.conn.Send(chunk, d)
	for errors.Is(err, peer.ErrQueueFull) {
		_ = p.conn.WaitRoom(context.Background(), len(chunk), d) // fails only with its context
		err = p.conn.Send(chunk, d)
	}
	if err != nil {
		p.acknowledged(cost)
	}
	return err
}
