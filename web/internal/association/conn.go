package association

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/sctp"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/fifo"
	"github.com/farcall/farcall/web/internal/link"
)

// The packets that may wait for SCTP's reader, before and after the pipe has started.
const (
	maxWaitingAtFirst = 64
	maxWaiting        = 1024
)

var errTooLong = errors.New("a message is too long")

var (
	buffers = sync.Pool{New: func() any { return new([mtu]byte) }}
	queues  fifo.Pool[[]byte]
)

// conn is the network as pion/sctp sees it. Any error from it ends the association.
type conn struct {
	path     Path
	filter   *filter
	stream   *sctp.Stream // set before receiver is
	receiver atomic.Pointer[link.Receiver]

	mu      sync.Mutex
	changed sync.Cond
	waiting fifo.Queue[[]byte]
	ended   bool
	failure error // why SCTP's reader has stopped
}

func (c *conn) init(path Path) {
	c.path, c.filter, c.waiting = path, newFilter(), queues.Queue()
	c.changed.L = &c.mu
}

func (c *conn) feed(packet []byte) {
	limit := maxWaiting
	if c.receiver.Load() == nil {
		limit = maxWaitingAtFirst
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended && c.waiting.Len() < limit {
		c.waiting.Push(packet)
		c.changed.Signal()
	}
}

func (c *conn) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	c.changed.Signal()
}

func (c *conn) start(r link.Receiver) {
	c.mu.Lock()
	c.receiver.Store(&r)
	c.waiting.Push(nil) // has the reader deliver what SCTP holds already
	c.changed.Signal()
	failure := c.failure
	c.mu.Unlock()
	if failure != nil {
		r.Broken(failure)
	}
}

func (c *conn) next() (packet []byte, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.waiting.Len() == 0 {
		if c.ended {
			return nil, false
		}
		c.changed.Wait()
	}
	return c.waiting.Pop(), true
}

// Read runs on SCTP's reader, each time that it has dealt with a packet.
func (c *conn) Read(buf []byte) (int, error) {
	for {
		if err := c.deliver(buf); err != nil {
			return 0, c.fail(err)
		}
		packet, ok := c.next()
		if !ok {
			return 0, c.fail(carrier.ErrReset)
		}
		passed, err := c.filter.incoming(buf[:0], packet)
		if err != nil {
			return 0, c.fail(err)
		}
		if len(passed) > 0 {
			return copy(buf, passed), nil
		}
	}
}

// deliver hands on the messages that SCTP has ready.
func (c *conn) deliver(buf []byte) error {
	r := c.receiver.Load()
	for r != nil {
		n, err := c.stream.Read(buf)
		if errors.Is(err, io.ErrShortBuffer) {
			return errTooLong
		}
		if err != nil {
			break
		}
		(*r).Receive(buf[:n])
	}
	return nil
}

// fail tells the receiver, now or when it starts, and returns err.
func (c *conn) fail(err error) error {
	c.mu.Lock()
	c.failure, c.ended = err, true
	r := c.receiver.Load()
	c.mu.Unlock()
	if r != nil {
		(*r).Broken(err)
	}
	return err
}

// Write runs on SCTP's writer.
func (c *conn) Write(packet []byte) (int, error) {
	buf, _ := buffers.Get().(*[mtu]byte)
	defer buffers.Put(buf)
	c.path.Send(c.filter.outgoing(buf[:0], packet))
	return len(packet), nil
}

func (c *conn) Close() error {
	c.end()
	return nil
}

func (*conn) LocalAddr() net.Addr              { return &net.UDPAddr{} }
func (*conn) RemoteAddr() net.Addr             { return &net.UDPAddr{} }
func (*conn) SetDeadline(time.Time) error      { return nil }
func (*conn) SetReadDeadline(time.Time) error  { return nil }
func (*conn) SetWriteDeadline(time.Time) error { return nil }
