package inspect

import (
	"sync"

	"github.com/farcall/farcall/peer"
)

type byteCounts struct{ sent, received uint64 }

// bandwidth adds up the bytes of all connections. The sum of the sampled connections'
// rates would not do: it lacks those that began or ended since the sample before.
type bandwidth struct {
	mu      sync.Mutex // taken under the library's locks, so nothing is called while it is held
	counted map[*peer.Conn]*countedConn
	unrated byteCounts // since the last sample
}

// A countedConn is how many of a connection's bytes are in the sum.
type countedConn struct {
	byteCounts
	ended bool
}

// count adds what c has carried since it was last counted. It needs b.mu held.
func (b *bandwidth) count(c *connection) *countedConn {
	now := byteCounts{c.Stats.BytesSent, c.Stats.BytesReceived}
	old := b.counted[c.conn]
	if old == nil {
		old = new(countedConn)
		if c.Via != 0 { // a connection to a room has the counts of the older one that carries it
			old.byteCounts = now
		}
		if b.counted == nil {
			b.counted = map[*peer.Conn]*countedConn{}
		}
		b.counted[c.conn] = old
	}
	if !old.ended { // a sample may have been taken before the end, and be counted after it
		b.unrated.sent += now.sent - min(now.sent, old.sent)
		b.unrated.received += now.received - min(now.received, old.received)
		old.byteCounts = now
	}
	return old
}

// ended takes a connection's last figures.
func (b *bandwidth) ended(c *connection) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.count(c).ended = true
}

// sample returns the bytes a second since the sample before.
func (b *bandwidth) sample(open []*connection, elapsed float64) (sent, received figure) {
	b.mu.Lock()
	defer b.mu.Unlock()
	listed := make(map[*peer.Conn]bool, len(open))
	for _, c := range open {
		b.count(c)
		listed[c.conn] = true
	}
	for conn, counted := range b.counted {
		if counted.ended && !listed[conn] {
			delete(b.counted, conn)
		}
	}
	sent, received = ratio(b.unrated.sent, elapsed), ratio(b.unrated.received, elapsed)
	b.unrated = byteCounts{}
	return sent, received
}
