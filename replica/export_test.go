package replica

import (
	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica/internal/schema"
)

// These hand a client's parsers their input with no network between, which makes fuzzing a hundred times as fast.

func (w *World) TakeWelcome(conn *peer.Conn, encodedTypes []byte) bool {
	var types []*schema.Type
	if codec.Unmarshal(encodedTypes, &types) != nil {
		return false
	}
	w.mirror.begin(conn, 2, 0, 0, types)
	return !w.mirror.failed
}

func (w *World) TakeBatches(data []byte) bool {
	w.mirror.takeBatches(data, false)
	return !w.mirror.failed
}

func (w *World) TakeUpdate(data []byte) bool {
	w.mirror.takeUpdate(data)
	return !w.mirror.failed
}

func (w *World) LoseServer() { w.mirror.leave(peer.ErrClosed) }
