package rpc3

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
)

// A Group is a named set of connections, such as a team or a chat channel. It
// forgets a connection when that closes, before OnDisconnect. It is a handle: all
// Groups of one name and RPC are the same, and an empty one takes no memory. It
// is safe for concurrent use. Get one from [RPC.Group]: the zero Group has no
// members, takes none, and cannot be called.
type Group struct {
	rpc  *RPC
	name string
}

// Group returns the group with the name.
func (r *RPC) Group(name string) Group { return Group{r, name} }

// Add makes a connection a member, if it is not one. It fails if the connection
// has closed, or is not the RPC's.
func (g Group) Add(conn *peer.Conn) error {
	if g.rpc == nil {
		return errors.New("rpc3: the Group is a zero one; get one from RPC.Group")
	}
	if conn == nil {
		return fmt.Errorf("rpc3: group %q: %w", g.name, errNilConn)
	}
	if s := g.rpc.sessions.of(conn); s != nil && g.rpc.groups.add(g.name, s) {
		return nil
	}
	if cause := context.Cause(conn.Context()); cause != nil {
		return fmt.Errorf("rpc3: group %q: %w", g.name, closedBy(cause))
	}
	return fmt.Errorf("rpc3: group %q: %w", g.name, errForeignConn)
}

// Remove takes a connection out, if it is a member.
func (g Group) Remove(conn *peer.Conn) {
	if g.rpc == nil {
		return
	}
	if s := g.rpc.sessions.of(conn); s != nil {
		g.rpc.groups.remove(g.name, s)
	}
}

// Conns returns the members, oldest connection first.
func (g Group) Conns() []*peer.Conn {
	if g.rpc == nil {
		return nil
	}
	return openConns(g.rpc.groups.members(g.name))
}

// Target is those who are members when a call is made. With none, a call succeeds.
func (g Group) Target() Target {
	return Target{rpc: g.rpc, audience: allButListed, extras: &extras{grouped: true, group: g.name}}
}

// Except is [Group.Target] without the connections given. A nil one is ignored.
func (g Group) Except(conns ...*peer.Conn) Target { return g.Target().listing(conns) }

// A groupSet holds an RPC's groups that have members. It is safe for concurrent use.
type groupSet struct {
	mu     sync.Mutex
	byName map[string]*memberSet
	joined map[*session]map[string]struct{}
}

type memberSet struct {
	sessions map[*session]struct{}
	sorted   []*session // made on demand; nil when stale
}

// add returns false if the connection has ended. Its context ends before forget is called, so none is left behind.
func (gs *groupSet) add(name string, s *session) bool {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if s.conn.Context().Err() != nil {
		return false
	}
	if gs.byName == nil {
		gs.byName, gs.joined = map[string]*memberSet{}, map[*session]map[string]struct{}{}
	}
	if gs.byName[name] == nil {
		gs.byName[name] = &memberSet{sessions: map[*session]struct{}{}}
	}
	if gs.joined[s] == nil {
		gs.joined[s] = map[string]struct{}{}
	}
	gs.joined[s][name] = struct{}{}
	set := gs.byName[name]
	set.sessions[s], set.sorted = struct{}{}, nil
	return true
}

func (gs *groupSet) remove(name string, s *session) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	gs.removeLocked(name, s)
}

func (gs *groupSet) removeLocked(name string, s *session) {
	if _, member := gs.joined[s][name]; !member {
		return
	}
	delete(gs.joined[s], name)
	set := gs.byName[name]
	delete(set.sessions, s)
	set.sorted = nil
	if len(set.sessions) == 0 {
		delete(gs.byName, name)
	}
}

// forget takes a session whose connection has ended out of all groups.
func (gs *groupSet) forget(s *session) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	for name := range gs.joined[s] {
		gs.removeLocked(name, s)
	}
	delete(gs.joined, s)
}

// members returns a group's sessions, oldest first, in a slice that nobody may change.
func (gs *groupSet) members(name string) []*session {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	set := gs.byName[name]
	if set == nil {
		return nil
	}
	if set.sorted == nil {
		set.sorted = slices.SortedFunc(maps.Keys(set.sessions), func(a, b *session) int { return cmp.Compare(a.conn.ID(), b.conn.ID()) })
	}
	return set.sorted
}
