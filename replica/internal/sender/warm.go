package sender

import (
	"github.com/farcall/farcall/internal/warm"
	"github.com/farcall/farcall/replica/internal/model"
)

// Between two ticks the game's own work empties the processor's caches, so most
// of a tick is spent waiting for memory. The processor can wait for many
// addresses at once, but only in a loop that does little else. The functions here
// are such loops. Each reads what a group of objects or clients is about to need,
// one level of pointers at a time. They change nothing, and return a sum only so
// that the compiler keeps the reads.

// warmObjects comes before the objects are scanned.
func (s *scanner) warmObjects(objects []*model.Object) (sum int) {
	for _, o := range objects {
		sum += o.Slot + len(o.Shadow.Type.Fields)
	}
	for _, o := range objects {
		sum += o.Shadow.Warm() + len(s.hub.watchers.Of(o.Slot)) + int(s.entries.byObject[o.Slot].bits)
	}
	for _, o := range objects {
		if watchers := s.hub.watchers.Of(o.Slot); len(watchers) > 0 {
			sum += int(watchers[0].Client + watchers[len(watchers)-1].Client)
		}
	}
	return sum
}

// warmFeeds comes before a group of clients is served.
func warmFeeds(feeds []*feed) (sum int) {
	for _, f := range feeds {
		if f != nil {
			sum += f.touched.Len() + f.updates.offered
		}
	}
	return sum
}

// warmClient comes before one of them is.
func warmClient(f *feed) {
	if f.touched.Due() {
		survey(f, &f.touched)
	}
	f.touched.Load()
}

// survey lists what serving a client touches in every tick, down to its connection's keys.
func survey(f *feed, list *warm.List) {
	warm.AddUpTo(list, f, &f.stream)
	warm.Add(list, &f.bypass)
	warm.Add(list, &f.backlog)
	warm.AddSlice(list, *f.views.Dirty(), 8)
	warm.AddSlice(list, f.views.Irregular, 8)
	warm.AddSlice(list, f.views.Fenced, 8)
	f.updates.log.Survey(list)
	f.updates.offerer.SurveySend(list)
}

// warmEntries comes before a client's entries are picked.
func warmEntries(f *feed, handles []uint32) (sum int) {
	baselines, entries := f.views.Baselines, f.hub.scanner.entries.byObject
	sum = f.updates.log.Warm()
	for _, handle := range handles {
		sum += int(entries[baselines[handle].Object].bits)
	}
	return sum
}
