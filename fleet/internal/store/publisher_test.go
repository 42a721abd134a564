package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/roomhook"
)

// A fakeHost has the rooms that are set in open.
type fakeHost struct {
	roomhook.Host
	open map[string]bool
}

func (h fakeHost) Listing(id string) (roomhook.Listing, bool) { return roomhook.Listing{}, h.open[id] }

// A fakeBucket logs its writes, or fails them while it is down.
type fakeBucket struct {
	jetstream.KeyValue
	down bool

	mu     sync.Mutex
	writes []string
}

func (b *fakeBucket) write(what string) error {
	if b.down {
		return errors.New("NATS is down")
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writes = append(b.writes, what)
	return nil
}

func (b *fakeBucket) Put(_ context.Context, key string, _ []byte) (uint64, error) {
	return 1, b.write("put " + key)
}

func (b *fakeBucket) Delete(_ context.Context, key string, _ ...jetstream.KVDeleteOpt) error {
	return b.write("delete " + key)
}

func TestRoomsThatComeAndGoInAnOutageLeaveNothingBehind(t *testing.T) {
	host, bucket := fakeHost{open: map[string]bool{"old": true}}, new(fakeBucket)
	p := newPublisher(host)
	p.mark("old")
	require.NoError(t, p.flush(t.Context(), bucket))

	bucket.down, host.open["old"] = true, false
	p.mark("old")
	require.Error(t, p.flush(t.Context(), bucket))
	host.open["new"] = true
	p.mark("new")
	for i := range 100 {
		p.mark(fmt.Sprint("brief", i))
	}
	p.prune()
	assert.ElementsMatch(t, []string{"old", "new"}, slices.Collect(maps.Keys(p.dirty)))

	bucket.down = false
	p.mark("brief")
	require.NoError(t, p.flush(t.Context(), bucket))
	assert.ElementsMatch(t, []string{"put room.old", "delete room.old", "put room.new"}, bucket.writes)
	assert.Equal(t, map[string]bool{"new": true}, p.stored)
}
