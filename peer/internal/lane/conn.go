package lane

import (
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/farcall/farcall/peer/internal/link"
)

var errAborted = errors.New("SCTP gave up on what it was sent")

// sctpConn is the network as pion/sctp sees it. Any error from it ends the
// association, so it returns none until the lanes close.
type sctpConn struct {
	lanes  *Lanes
	unread bool   // SCTP was given a packet since its stream was last emptied
	sack   []byte // Write's scratch
}

// Read runs on SCTP's reader, each time that it has dealt with a packet.
func (c *sctpConn) Read(buf []byte) (int, error) {
	l := c.lanes
	for c.unread {
		n, err := l.stream.Read(buf)
		if c.unread = err == nil; c.unread {
			l.events.Bundle(buf[:n], true)
		}
	}
	for {
		a := l.inbox.pop()
		if a == nil {
			return 0, io.EOF
		}
		if !a.datagram {
			n := copy(buf, a.data)
			arrivals.Put(a)
			c.unread = true
			return n, nil
		}
		l.events.Bundle(a.data, false)
		arrivals.Put(a)
	}
}

// Write runs on SCTP's writer.
func (c *sctpConn) Write(packet []byte) (int, error) {
	l := c.lanes
	sack, chunks, abort := splitPacket(packet, l.chunks[:0])
	if abort {
		l.events.Broken(errAborted)
	}
	if sack != nil {
		l.prompter.sacked(sack)
		var gaps int
		c.sack, gaps = trimSack(c.sack[:0], sack)
		l.link.SendSack(c.sack, gaps > 0)
	}
	// Chunks that go for the first time have the next TSNs, and come last.
	old := slices.IndexFunc(chunks, func(chunk link.Chunk) bool { return chunk.TSN == l.emitted })
	if old < 0 {
		old = len(chunks)
	}
	if old > 0 {
		l.link.Resend(chunks[:old])
	}
	if fresh := chunks[old:]; len(fresh) > 0 {
		l.emitted += uint32(len(fresh))
		l.link.SendChunks(fresh)
	}
	clear(chunks)
	l.chunks = chunks
	return len(packet), nil
}

func (c *sctpConn) Close() error {
	c.lanes.inbox.close()
	return nil
}

func (*sctpConn) LocalAddr() net.Addr              { return nil }
func (*sctpConn) RemoteAddr() net.Addr             { return nil }
func (*sctpConn) SetDeadline(time.Time) error      { return nil }
func (*sctpConn) SetReadDeadline(time.Time) error  { return nil }
func (*sctpConn) SetWriteDeadline(time.Time) error { return nil }
