// Package store keeps a member's records in the fleet's key-value bucket, and its mirror up with that bucket.
//
// Each key has one writer, which holds the truth in its own memory. So the bucket is a
// cache: it lives in NATS's memory, and is written anew whenever NATS has lost it.
//
//	server.ID   a record.Server, written once a second
//	room.ID     a record.Room, written when it changes
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/farcall/farcall/fleet/internal/mirror"
	"github.com/farcall/farcall/fleet/internal/record"
	"github.com/farcall/farcall/internal/roomhook"
)

const (
	serverPrefix = "server."
	roomPrefix   = "room."

	beatInterval = time.Second
	// requestTimeout limits each request to JetStream, which does not answer while it elects a leader.
	requestTimeout = 2 * time.Second
	retryInterval  = 250 * time.Millisecond
	// A key that nobody writes for keyLifetime goes, as a dead server's must. A living one writes all of its own in time.
	keyLifetime     = 10 * time.Minute
	refreshInterval = 3 * time.Minute
)

// Config holds a store's settings. Only Host may be nil.
type Config struct {
	JetStream jetstream.JetStream
	Bucket    string
	Replicas  int // 0 is 3 on a cluster, and otherwise 1
	ID        string
	Host      roomhook.Host
	// Describe returns the member's heartbeat.
	Describe func() record.Server
	Mirror   *mirror.Mirror
	Logger   *slog.Logger
}

// A Store is safe for concurrent use.
type Store struct {
	cfg     Config
	rooms   *publisher
	beatNow chan struct{}

	// Only Run's goroutines use these, one at a time.
	bucket   jetstream.KeyValue // nil until it has been opened
	revision uint64             // of the last heartbeat
	lastBeat time.Time
}

// New returns a store that does nothing until Run.
func New(cfg Config) *Store {
	return &Store{cfg: cfg, rooms: newPublisher(cfg.Host), beatNow: make(chan struct{}, 1)}
}

// Changed has a room's record written soon. It does not block.
func (s *Store) Changed(room string) { s.rooms.mark(room) }

// Beat has the heartbeat written at once. It does not block.
func (s *Store) Beat() { wake(s.beatNow) }

func wake(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// Run works until ctx ends, and starts over after any failure. It then takes the member
// out of the bucket. report hears of each failure, and gets nil each time that the mirror has been loaded.
func (s *Store) Run(ctx context.Context, report func(error)) {
	for ctx.Err() == nil {
		err := s.session(ctx, func() { report(nil) })
		if ctx.Err() == nil {
			report(err)
		}
		s.rooms.prune()
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
	}
	if s.bucket != nil {
		leaving, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		_ = s.bucket.Delete(leaving, serverPrefix+s.cfg.ID) // failing that, the others notice the silence
	}
}

// session returns the first failure.
func (s *Store) session(ctx context.Context, loaded func()) error {
	if err := s.open(ctx); err != nil {
		return fmt.Errorf("open the bucket %q: %w", s.cfg.Bucket, err)
	}
	// The rooms go first, so that a server that comes back shows none that has closed meanwhile.
	if err := s.rooms.flush(ctx, s.bucket); err != nil {
		return err
	}
	s.revision = 0
	if err := s.beat(ctx); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var tasks sync.WaitGroup
	tasks.Go(func() { fail(s.keepBeating(ctx)) })
	tasks.Go(func() { fail(s.rooms.run(ctx, s.bucket)) })
	tasks.Go(func() { fail((&follower{cfg: &s.cfg, rooms: s.rooms, loaded: loaded}).run(ctx, s.bucket)) })
	tasks.Wait()
	return context.Cause(ctx)
}

// open finds or makes the bucket, and marks all rooms if the bucket or the other members may have lost them.
func (s *Store) open(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	bucket, err := s.cfg.JetStream.KeyValue(ctx, s.cfg.Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = s.cfg.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: s.cfg.Bucket, Description: "The servers and rooms of a Farcall fleet",
			TTL: keyLifetime, Storage: jetstream.MemoryStorage, Replicas: s.replicas(),
		})
	}
	if err != nil {
		return err
	}
	s.bucket = bucket
	if time.Since(s.lastBeat) < mirror.Memory/2 {
		_, err := bucket.Get(ctx, serverPrefix+s.cfg.ID)
		if !errors.Is(err, jetstream.ErrKeyNotFound) {
			return err
		}
	}
	s.rooms.markAll()
	return nil
}

// replicas is worked out once NATS has answered, as a connection that is still being made knows of no cluster.
func (s *Store) replicas() int {
	switch {
	case s.cfg.Replicas > 0:
		return s.cfg.Replicas
	case s.cfg.JetStream.Conn().ConnectedClusterName() != "":
		return 3
	}
	return 1
}

func (s *Store) keepBeating(ctx context.Context) error {
	ticker := time.NewTicker(beatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		case <-s.beatNow:
		}
		if err := s.beat(ctx); err != nil {
			return err
		}
		s.cfg.Mirror.Sweep()
	}
}

// beat writes the heartbeat. After a session's first, it fails unless the bucket still has the one before.
func (s *Store) beat(ctx context.Context) error {
	value, err := record.Encode(s.cfg.Describe())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if s.revision == 0 {
		s.revision, err = s.bucket.Put(ctx, serverPrefix+s.cfg.ID, value)
	} else {
		s.revision, err = s.bucket.Update(ctx, serverPrefix+s.cfg.ID, value, s.revision)
	}
	if err != nil {
		return fmt.Errorf("write the heartbeat: %w", err)
	}
	s.lastBeat = time.Now()
	return nil
}
