package inspect

import (
	"sync"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
)

// misfits passes on the refusals of rooms' worlds, as those of the rooms. Only a room's own RPC
// hears of them, and whoever asks why a client cannot get in does not know which room to look into.
type misfits struct {
	report func(observe.Refusal)

	mu       sync.Mutex
	removers map[*room.Room]func()
	stopped  bool
}

// follow does nothing for a room that it follows already.
func (m *misfits) follow(r *room.Room) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopped || m.removers[r] != nil {
		return
	}
	if m.removers == nil {
		m.removers = map[*room.Room]func(){}
	}
	m.removers[r] = observe.Watch(r.RPC(), observe.Observer{Refused: m.refused})
}

func (m *misfits) refused(r observe.Refusal) {
	if conn, ok := r.Conn.(*peer.Conn); ok {
		m.report(observe.Refusal{Stage: transport.AtRoom, Conn: room.Via(conn), Cause: r.Cause})
	}
}

// forget is for a room that has closed.
func (m *misfits) forget(r *room.Room) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if remove := m.removers[r]; remove != nil {
		remove()
		delete(m.removers, r)
	}
}

func (m *misfits) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, remove := range m.removers {
		remove()
	}
	m.removers, m.stopped = nil, true
}
