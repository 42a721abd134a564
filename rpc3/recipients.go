package rpc3

import (
	"context"
	"fmt"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
)

var (
	errNilConn     = errors.New("a recipient is a nil *peer.Conn")
	errForeignConn = errors.New("a recipient belongs to a peer that another handler serves")
)

func (t *Target) isEveryone() bool {
	return t.audience == allButListed && t.conn == nil && t.conns == nil
}

// everyone returns the sessions of t's group, or else all, in a slice that nobody may change.
func (t *Target) everyone() []*session {
	if t.extras != nil && t.extras.grouped {
		return t.rpc.groups.members(t.extras.group)
	}
	return t.rpc.sessions.all()
}

// recipients appends the sessions that t names to space, and says why any that
// it lists is missing. For everyone, it returns a slice that nobody may change.
func (t *Target) recipients(space []*session) (sessions []*session, missing error) {
	if t.audience == allButListed {
		all := t.everyone()
		if t.isEveryone() {
			return all, nil
		}
		for _, s := range all {
			if _, skip := t.conns[s.conn]; !skip && s.conn != t.conn {
				space = append(space, s)
			}
		}
		return space, nil
	}
	if t.listsNil {
		missing = errNilConn
	}
	add := func(conn *peer.Conn) {
		if s := t.rpc.sessions.of(conn); s != nil {
			space = append(space, s)
		} else if cause := context.Cause(conn.Context()); cause != nil {
			missing = closedBy(cause)
		} else {
			missing = errForeignConn
		}
	}
	if t.session != nil {
		space = append(space, t.session)
	} else if t.conn != nil {
		add(t.conn)
	}
	for conn := range t.conns {
		add(conn)
	}
	return space, missing
}

func closedBy(cause error) error {
	if errors.Is(cause, peer.ErrClosed) {
		return cause
	}
	return fmt.Errorf("%w: %w", peer.ErrClosed, cause)
}
