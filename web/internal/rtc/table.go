package rtc

import (
	"net/netip"
	"slices"
	"sync"
)

// maxPaths limits a session's addresses. A browser tries one for each of its network interfaces.
const maxPaths = 8

// A table finds sessions by name, and by their paths: the verified addresses that
// they may use. An address belongs to one session. It is safe for concurrent use.
type table struct {
	mu     sync.RWMutex
	byName map[string]*session
	byPath map[netip.AddrPort]*session
	paths  map[*session][]netip.AddrPort // oldest first
	ports  map[netip.Addr]map[uint16]bool
}

func newTable() *table {
	return &table{
		byName: map[string]*session{}, byPath: map[netip.AddrPort]*session{},
		paths: map[*session][]netip.AddrPort{}, ports: map[netip.Addr]map[uint16]bool{},
	}
}

func (t *table) at(path netip.AddrPort) *session {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byPath[path]
}

// near returns the sessions on up to limit of a host's ports. If it has more, they are picked at random.
func (t *table) near(host netip.Addr, limit int) (sessions []*session) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for port := range t.ports[host] {
		if len(sessions) == limit {
			break
		}
		sessions = append(sessions, t.byPath[netip.AddrPortFrom(host, port)])
	}
	return sessions
}

func (t *table) add(s *session, path netip.AddrPort) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byName[s.username.name] = s
	t.bind(s, path)
}

// addPath reports whether there is a session of that name. Its oldest path that is not in use may have to go.
func (t *table) addPath(name string, path netip.AddrPort) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byName[name]
	if s == nil {
		return false
	}
	if paths := t.paths[s]; len(paths) == maxPaths {
		inUse := s.Remote()
		t.unbind(paths[slices.IndexFunc(paths, func(p netip.AddrPort) bool { return p != inUse })])
	}
	t.bind(s, path)
	return true
}

func (t *table) remove(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.paths[s]) > 0 {
		t.unbind(t.paths[s][0])
	}
	delete(t.paths, s)
	delete(t.byName, s.username.name)
}

func (t *table) bind(s *session, path netip.AddrPort) {
	t.unbind(path)
	t.byPath[path] = s
	t.paths[s] = append(t.paths[s], path)
	if t.ports[path.Addr()] == nil {
		t.ports[path.Addr()] = map[uint16]bool{}
	}
	t.ports[path.Addr()][path.Port()] = true
}

func (t *table) unbind(path netip.AddrPort) {
	s := t.byPath[path]
	if s == nil {
		return
	}
	delete(t.byPath, path)
	t.paths[s] = slices.DeleteFunc(t.paths[s], func(p netip.AddrPort) bool { return p == path })
	delete(t.ports[path.Addr()], path.Port())
	if len(t.ports[path.Addr()]) == 0 {
		delete(t.ports, path.Addr())
	}
}
