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
	// stored has the rooms of which the bucket may have a record.
	stored map[string]bool
}

func newPublisher(host roomhook.Host) *publisher {
	return &publisher{host: host, news: make(chan struct{}, 1), dirty: map[string]struct{}{}, stored: map[string]bool{}}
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
		p.setStored(id, true)
		p.mark(id)
	}
}

func (p *publisher) setStored(id string, stored bool) (was bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	was = p.stored[id]
	if stored {
		p.stored[id] = true
	} else {
		delete(p.stored, id)
	}
	return was
}

// prune unmarks the rooms that have come and gone without being written. They would pile up through an outage.
func (p *publisher) prune() {
	var unwritten []string
	p.mu.Lock()
	for id := range p.dirty {
		if !p.stored[id] {
			unwritten = append(unwritten, id)
			delete(p.dirty, id)
		}
	}
	p.mu.Unlock()
	for _, id := range unwritten {
		if _, listed := p.host.Listing(id); listed {
			p.mark(id)
		}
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
		return p.remove(ctx, bucket, id)
	}
	p.setStored(id, true)
	value, err := record.Encode(record.Room{
		Kind: l.Kind, Labels: l.Labels, Clients: l.Clients, MaxClients: l.MaxClients,
		Locked: l.Locked, Opening: l.Opening, Order: l.Order, Claims: l.Claims,
	})
	if err == nil {
		_, err = bucket.Put(ctx, roomPrefix+id, value)
	}
	return err
}

func (p *publisher) remove(ctx context.Context, bucket jetstream.KeyValue, id string) error {
	wasStored := p.setStored(id, false)
	if !wasStored {
		return nil
	}
	err := bucket.Delete(ctx, roomPrefix+id)
	if err != nil {
		p.setStored(id, true)
	}
	return err
}
