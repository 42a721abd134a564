package frame

import (
	"time"

	"github.com/farcall/farcall/internal/carrier"
)

// Output is what Fill fills. The zero Output is ready, and can be used again.
type Output struct {
	carrier.Parcel
	// Lost holds the receipts of messages that expired.
	Lost []func(arrived bool)
	// More says that something is left for the next parcel.
	More bool

	space [2][carrier.MaxBundle]byte
}

// Ready reports whether Fill would have work to do.
func (s *Sender) Ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.granting != 0 || len(s.lost) > 0 || s.offers.waiting() {
		return true
	}
	for index := range eachBit(s.ready) {
		if !s.queues[index].starved() {
			return true
		}
	}
	return false
}

// newFiller empties out.
func (s *Sender) newFiller(out *Output, bundleSize int) filler {
	out.Parcel = carrier.Parcel{
		Reliable:   carrier.Bundle{Data: out.space[0][:0:bundleSize]},
		Unreliable: carrier.Bundle{Data: out.space[1][:0:bundleSize]},
	}
	out.More = false
	return filler{sender: s, out: out, reliable: builder{Bundle: &out.Reliable}, unreliable: builder{Bundle: &out.Unreliable}}
}

// Fill takes messages until a bundle of the size is full, or none may go.
func (s *Sender) Fill(out *Output, bundleSize int) {
	f := s.newFiller(out, bundleSize)
	s.mu.Lock()
	defer s.mu.Unlock()
	for channel := range eachBit(uint64(s.granting)) { // at most 32 × 11 bytes
		f.reliable.appendCredit(uint8(channel), s.grants[channel])
	}
	s.granting = 0
	if s.depths.Unreliable > 0 {
		f.now = s.now()
	}
	for f.turn() {
		continue
	}
	out.Lost, s.lost = s.lost, nil
}

// A filler is one call of Fill. It holds the sender's lock.
type filler struct {
	sender               *Sender
	out                  *Output
	reliable, unreliable builder
	hazards              hazards
	now                  time.Duration
}

// turn gives one queue its turn, and reports whether another may follow.
func (f *filler) turn() bool {
	s := f.sender
	var sets [Priorities]uint64
	if s.offers.waiting() {
		sets[0] = 1 << offerQueue
	}
	for index := range eachBit(s.ready) {
		if f.mayGo(index) {
			sets[s.queues[index].priority()] |= 1 << index
		}
	}
	if sets == [Priorities]uint64{} {
		return false
	}

	priority, index := s.scheduler.pick(&sets)
	before := f.size()
	var full bool
	if index == offerQueue {
		full = f.takeOffers()
	} else {
		full = f.takeMessages(index)
	}
	if taken := f.size() - before; taken > 0 {
		s.scheduler.charge(priority, index, taken)
	}
	f.out.More = f.out.More || full
	return !full
}

func (f *filler) size() int { return len(f.reliable.Data) + len(f.unreliable.Data) }

// mayGo drops what has expired from a queue, and reports whether its front entry may join this parcel.
func (f *filler) mayGo(index int) bool {
	q := f.sender.queues[index]
	if f.now != 0 {
		f.sender.expire(index, f.now)
	}
	if q.released == 0 || q.starved() {
		return false
	}
	if f.hazards.blocks(index, q.entries.Front().mode) {
		f.out.More = true
		return false
	}
	return true
}

func (f *filler) takeOffers() (full bool) {
	s := f.sender
	for s.offers.waiting() {
		tag, ok := s.offers.take(&f.unreliable)
		if !ok {
			return true
		}
		t := s.receipts.of(f.unreliable.Bundle)
		t.tags = append(t.tags, tag)
	}
	return false
}

func (f *filler) takeMessages(index int) (full bool) {
	for f.take(index) {
		if !f.mayGo(index) {
			return false
		}
	}
	return true
}

// take moves a queue's front entry, or what fits of it, into its bundle. It
// reports whether the whole entry has gone.
func (f *filler) take(index int) bool {
	s, q := f.sender, f.sender.queues[index]
	e := q.entries.Front()
	b := &f.reliable
	if !e.mode.reliable() {
		b = &f.unreliable
	}
	channel := uint8(index)
	if e.mode == Control {
		channel = 0
	}

	if len(e.data) <= MaxUnreliable {
		if !b.appendMessage(e.mode, channel, q.next, e.data) {
			return false
		}
		q.spend(e)
	} else {
		if !b.fitsFragment() {
			return false
		}
		if q.offset == 0 {
			s.fragments++
			q.fragment = s.fragments
			q.spend(e)
		}
		q.offset += b.appendFragment(e.mode, channel, q.next, q.fragment, e.data, q.offset)
		if q.offset < len(e.data) {
			return false
		}
	}

	if e.receipt != nil {
		t := s.receipts.of(b.Bundle)
		t.funcs = append(t.funcs, e.receipt)
	}
	if !e.mode.reliable() {
		f.out.UnreliableFirst = true
	}
	f.hazards.note(index, e.mode)
	q.next = q.next.after(e.mode)
	s.pop(index)
	return true
}
