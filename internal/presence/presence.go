// Package presence holds the rules by which a player keeps a place, and claims it
// again. A room's seats and a world's clients must go by the same ones.
package presence

import (
	"errors"
	"reflect"

	"github.com/farcall/farcall/peer"
)

// Lost reports whether a connection ended though neither end chose to leave. One
// that this end has replaced is lost too: a room does that before its world sees the new one.
func Lost(cause error) bool {
	replacedHere := errors.Is(cause, peer.ErrReplaced) && !errors.Is(cause, peer.ErrClosedByRemote)
	return replacedHere || errors.Is(cause, peer.ErrTimeout) || errors.Is(cause, peer.ErrReset)
}

// Identity returns the connection's identity, or nil if that cannot tell one player from another.
func Identity(conn *peer.Conn) any {
	if !Distinct(conn.Identity()) {
		return nil
	}
	return conn.Identity()
}

// Distinct reports whether an identity can tell one player from another.
func Distinct(identity any) bool {
	v := reflect.ValueOf(identity)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return false
	}
	return v.Comparable() && v.Equal(v) //nolint:gocritic // NaN differs from itself
}
