package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/farcall/farcall/fleet/internal/mirror"
	"github.com/farcall/farcall/fleet/internal/record"
)

// echoTimeout is how long a member waits to see a heartbeat of its own come back. A watch
// can stop or fall behind without a word, and this is how that is noticed.
const echoTimeout = 2500 * time.Millisecond

// A follower loads the bucket into the mirror, and then applies each change. It lasts for one session.
type follower struct {
	cfg    *Config
	rooms  *publisher
	loaded func()

	silence *time.Timer
	warned  bool
}

func (f *follower) run(ctx context.Context, bucket jetstream.KeyValue) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	f.silence = time.AfterFunc(echoTimeout, func() { fail(errors.New("the bucket's changes have stopped coming")) })
	defer f.silence.Stop()
	keys := jetstream.AllKeys
	if f.cfg.Host == nil {
		keys = serverPrefix + "*"
	}
	watcher, err := bucket.Watch(ctx, keys)
	if err != nil {
		return fmt.Errorf("watch the bucket: %w", err)
	}
	entries := entriesOf(ctx, watcher)
	if f.load(entries) {
		for entry := range entries {
			if entry != nil {
				f.apply(f.cfg.Mirror, entry, time.Now())
			}
		}
	}
	fail(errors.New("the watch of the bucket has ended"))
	discard(watcher)
	return context.Cause(ctx)
}

// entriesOf goes on from where its last use stopped, until ctx or the watch ends.
func entriesOf(ctx context.Context, watcher jetstream.KeyWatcher) iter.Seq[jetstream.KeyValueEntry] {
	return func(yield func(jetstream.KeyValueEntry) bool) {
		for ctx.Err() == nil {
			select {
			case entry, open := <-watcher.Updates():
				if !open || !yield(entry) {
					return
				}
			case <-ctx.Done():
			}
		}
	}
}

// discard empties the channel of a watch whose context has ended, as its goroutine may be waiting to fill that.
func discard(watcher jetstream.KeyWatcher) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	entriesOf(ctx, watcher)(func(jetstream.KeyValueEntry) bool { return true })
}

// load replaces the mirror's contents with the bucket's. It reports false if the entries end first.
func (f *follower) load(entries iter.Seq[jetstream.KeyValueEntry]) bool {
	var fresh mirror.Mirror
	var heartbeats []jetstream.KeyValueEntry
	var newest time.Time
	for entry := range entries {
		f.silence.Reset(echoTimeout)
		switch {
		case entry == nil:
			// The member has just written, so the newest entry gives the present by NATS's clock. No other clock need agree.
			for _, beat := range heartbeats {
				f.apply(&fresh, beat, time.Now().Add(beat.Created().Sub(newest)))
			}
			f.cfg.Mirror.Replace(&fresh)
			f.loaded()
			return true
		case strings.HasPrefix(entry.Key(), serverPrefix):
			heartbeats = append(heartbeats, entry)
		default:
			f.apply(&fresh, entry, time.Time{})
		}
		newest = entry.Created()
	}
	return false
}

func (f *follower) apply(m *mirror.Mirror, entry jetstream.KeyValueEntry, heard time.Time) {
	var err error
	if id, ok := strings.CutPrefix(entry.Key(), serverPrefix); ok {
		err = f.applyServer(m, id, entry, heard)
	} else if id, ok := strings.CutPrefix(entry.Key(), roomPrefix); ok {
		err = f.applyRoom(m, id, entry)
	}
	if err != nil && !f.warned {
		f.warned = true
		f.cfg.Logger.Warn("farcall: the fleet's bucket has a record that cannot be read", "key", entry.Key(), "error", err)
	}
}

func (f *follower) applyServer(m *mirror.Mirror, id string, entry jetstream.KeyValueEntry, heard time.Time) error {
	if entry.Operation() != jetstream.KeyValuePut {
		m.RemoveServer(id)
		return nil
	}
	server, err := record.Parse[record.Server](entry.Value())
	if err != nil {
		return err
	}
	m.PutServer(id, server, heard)
	if id == f.cfg.ID {
		f.silence.Reset(echoTimeout)
	}
	return nil
}

func (f *follower) applyRoom(m *mirror.Mirror, id string, entry jetstream.KeyValueEntry) error {
	server, ok := record.ServerOf(id)
	if !ok {
		return errors.New("not a room's ID")
	}
	if entry.Operation() != jetstream.KeyValuePut {
		m.RemoveRoom(server, id)
		return nil
	}
	if server == f.cfg.ID {
		f.rooms.checkStored(id)
	}
	room, err := record.Parse[record.Room](entry.Value())
	if err == nil {
		m.PutRoom(server, id, room)
	}
	return err
}
