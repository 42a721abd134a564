package sender

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/interest"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/protocol"
)

const (
	// clientsPerPacker is how many clients make one more goroutine worth its waking.
	clientsPerPacker = 128
	// clientsPerTurn is how many a goroutine takes at once.
	clientsPerTurn = 32
)

// packers serve all clients their updates, on as many goroutines as help.
type packers struct {
	hub   *hub
	list  []*packer
	next  atomic.Int64 // the slot of the first client that none has taken
	unfit []*feed
}

// run returns the clients that have changes which no update can carry.
func (ps *packers) run() (unfit []*feed) {
	h := ps.hub
	count := max(min(runtime.GOMAXPROCS(0), len(h.feeds.list)/clientsPerPacker), 1)
	if h.clock.counting() || h.hooks.Intercepted() {
		count = 1 // the tallies are shared, and interceptors expect the game's goroutine
	}
	for len(ps.list) < count {
		ps.list = append(ps.list, &packer{picker: picker{hub: h}})
	}
	ps.next.Store(0)
	if count == 1 {
		ps.work(ps.list[0])
	} else {
		var group sync.WaitGroup
		for _, p := range ps.list[1:count] {
			group.Go(func() { ps.work(p) })
		}
		ps.work(ps.list[0])
		group.Wait()
	}

	h.counts.Clients, ps.unfit = 0, interest.Empty(ps.unfit)
	for _, p := range ps.list[:count] {
		h.counts.Add(p.counts)
		ps.unfit = append(ps.unfit, p.unfit...)
	}
	return ps.unfit
}

func (ps *packers) work(p *packer) {
	defer p.packets.Send() // even if an interceptor panics, as the batch holds the connections' writers
	p.cache.reset()
	p.counts, p.unfit = model.Counts{}, interest.Empty(p.unfit)
	feeds := ps.hub.feeds.list
	for {
		from := int(ps.next.Add(clientsPerTurn)) - clientsPerTurn
		if from >= len(feeds) {
			break
		}
		turn := feeds[from:min(from+clientsPerTurn, len(feeds))]
		p.warmed = warmFeeds(turn)
		for _, f := range turn {
			if f != nil && f.state == streaming {
				p.serve(f)
			}
		}
	}
}

// A packer builds, seals and sends the updates of one client after another. It is for one goroutine.
type packer struct {
	picker
	writer  protocol.UpdateWriter
	packets transport.Batch
	unfit   []*feed

	fates   []transport.Fate
	message []byte
	tallied bitio.Writer
}

func (p *packer) serve(f *feed) {
	u := &f.updates
	if u.offered > 0 || u.hasChanges() { // most of it is not needed for a client that is at rest
		warmClient(f)
	}
	u.collect(&p.fates)
	bytes := 0
	if u.hasChanges() || u.owesMark() {
		bytes = p.send(f)
	}
	if bytes+u.spent > 0 {
		u.transport.Flush(&p.packets)
	}
	u.charge(bytes)
	u.overBudget = u.hasChanges()

	p.counts.Clients++
	p.counts.UpdatesLost += u.lost
	u.lost = 0
	if u.overBudget || f.isBusy && f.backlog.arrivals.len+f.backlog.stale.len > 0 {
		p.counts.OverBudget++
	}
	if len(u.unfit) > 0 {
		p.unfit = append(p.unfit, f)
	}
}

// send offers the client's updates for this tick, and returns their bytes.
func (p *packer) send(f *feed) (bytes int) {
	u := &f.updates
	budget := u.budget()
	if budget <= 0 {
		return 0
	}
	picks, all := p.choose(f, budget)
	if len(picks) == 0 {
		if !u.owesMark() || !u.complete() {
			return 0
		}
		u.restMarkOwed = false
		return p.offer(f, nil, true)
	}
	u.sentNews(p.hub.clock.now)
	for len(picks) > 0 {
		n := fitting(picks, u.maxEntry)
		if !all {
			slices.SortFunc(picks[:n], func(a, b pick) int { return cmp.Compare(a.handle, b.handle) })
		}
		bytes += p.offer(f, picks[:n], n == len(picks) && u.complete())
		picks = picks[n:]
	}
	return bytes
}

// fitting returns how many of the picks are sure to fit in so many bits, and at least 1.
func fitting(picks []pick, room int) int {
	previous := uint32(0)
	for i, next := range picks {
		room -= int(next.bits) + protocol.EntryPrefix(next.handle, previous, next.fenced)
		if room < 0 {
			return max(i, 1)
		}
		previous = next.handle
	}
	return len(picks)
}

// offer makes one update of the picks, which are in the order of their handles, and returns its bytes.
func (p *packer) offer(f *feed, picks []pick, complete bool) int {
	u, clock, buffers := &f.updates, &p.hub.clock, p.buffers()
	if clock.counting() {
		p.tally(f, picks)
	}
	record := u.log.Add(clock.Version, clock.Tick, clock.now, u)
	p.writer.Reset(f.version)
	for _, next := range picks {
		bits := buffers[next.source][next.offset:]
		if next.fenced {
			p.writer.AddFenced(next.handle, clock.Version-f.views.At(next.handle).Fence, bits, int(next.bits))
		} else {
			p.writer.Add(next.handle, bits, int(next.bits))
		}
		f.views.Baselines[next.handle].Sent = clock.Version
		record.Handles = append(record.Handles, next.handle)
	}
	header := protocol.Header{Number: u.log.Last(), Clock: clock.Clock, Time: clock.now, Complete: complete}
	header.Span = header.Number - 1 - u.log.Judged()
	if f.ledger.needed > f.ledger.confirmed {
		header.Batch = f.ledger.needed
	}
	update := p.writer.Finish(&header)
	if len(picks) > 0 {
		p.counts.Updates++
	}
	p.counts.UpdateBytes += uint64(len(update))
	if u.offerer.Offer(update, header.Number, &p.message) { // one that is refused is lost, as its timeout will say
		u.offered++
	}
	return len(update)
}

// tally adds the picks to the traffic of their types.
func (p *packer) tally(f *feed, picks []pick) {
	for _, next := range picks {
		o, delta := f.views.At(next.handle).Object, f.delta(next.handle)
		delta.Tally = o.Type.Traffic
		p.tallied.Reset()
		o.Shadow.Write(&p.tallied, &delta)
	}
}
