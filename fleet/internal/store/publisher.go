package store

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/farcall/farcall/fleet/internal/record"
	"github.com/farcall/farcall/internal/roomhook"
)

const (
	// flushInterval is the pause after writing, in which a room's changes gather into one write.
	flushInterval = 10 * time.Millisecond
	maxWrites     = 32 // in flight
)

// A publisher writes the records of a host's rooms. It queues no values, only which
// rooms to look at again. It is safe for concurrent use.
type publisher struct {
	host roomhook.Host // nil if the member has none
	news chan struct{}
	// refreshed is when all rooms were last marked. Only the caller of markAll and run uses it.
	refreshed time.Time

	mu    sync.Mutex
	dirty map[string]struct{}
}

func newPublisher(host roomhook.Host) *publisher {
	return &publisher{host: host, news: make(chan struct{}, 1), dirty: map[string]struct{}{}}
}

func (p *publisher) mark(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dirty[id] = struct{}{}
	wake(p.news)
}

func (p *publisher) markAll() {
	p.refreshed = time.Now()
	if p.host == nil {
		return
	}
	for _, id := range p.host.Listed() {
		p.mark(id)
	}
}

// checkStored takes a room of this host that the bucket has, and has it removed if it should not.
func (p *publisher) checkStored(id string) {
	if _, listed := p.host.Listing(id); !listed {
		p.mark(id)
	}
}

func (p *publisher) run(ctx context.Context, bucket jetstream.KeyValue) error {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(p.refreshed.Add(refreshInterval))):
			p.markAll()
		case <-p.news:
			if err := p.flush(ctx, bucket); err != nil {
				return err
			}
			time.Sleep(flushInterval)
		}
	}
	return nil
}

// flush writes the rooms that are marked. After a failure, those that were not written stay marked.
func (p *publisher) flush(ctx context.Context, bucket jetstream.KeyValue) error {
	p.mu.Lock()
	dirty := p.dirty
	p.dirty = map[string]struct{}{}
	p.mu.Unlock()

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var writers sync.WaitGroup
	ids := make(chan string)
	for range min(len(dirty), maxWrites) {
		writers.Go(func() {
			for id := range ids {
				if err := p.write(ctx, bucket, id); err != nil {
					p.mark(id)
					fail(fmt.Errorf("write a room: %w", err))
				}
			}
		})
	}
	for id := range dirty {
		ids <- id
	}
	close(ids)
	writers.Wait()
	return context.Cause(ctx)
}

func (p *publisher) write(ctx context.Context, bucket jetstream.KeyValue, id string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	l, listed := p.host.Listing(id)
	if !listed {
		return bucket.Delete(ctx, roomPrefix+id)
	}
	value, err := record.Encode(record.Room{
		Kind: l.Kind, Labels: l.Labels, Clients: l.Clients, MaxClients: l.MaxClients, Locked: l.Locked, Order: l.Order, Claims: l.Claims,
	})
	if err == nil {
		_, err = bucket.Put(ctx, roomPrefix+id, value)
	}
	return err
}
