package frame

import (
	"encoding/binary"
	"time"
)

const (
	maxRunHeader      = 1 + 1 + 2*binary.MaxVarintLen64 // with the end of the run before
	maxFragmentHeader = maxRunHeader + 1 + binary.MaxVarintLen64 + 3*binary.MaxVarintLen32
	minFragment       = 128
)

// A Bundle is what one lane is to send next.
type Bundle struct {
	Data     []byte
	Receipts []func(arrived bool) // a new slice each time

	run     byte // the header of the run that the last message is in
	running bool
	next    position // of a message that would continue the run
}

func (b *Bundle) reset() { *b = Bundle{Data: b.Data[:0]} }

func (b *Bundle) room() int { return cap(b.Data) - len(b.Data) }

func (b *Bundle) open(header byte) {
	if b.running {
		b.Data = append(b.Data, 0)
	}
	b.Data, b.running = append(b.Data, header), false
}

func (b *Bundle) appendPosition(m Mode, p position) {
	if m != Control {
		b.Data = binary.AppendUvarint(b.Data, p.ordered)
	}
	if m != Control && m != ReliableOrdered {
		b.Data = binary.AppendUvarint(b.Data, p.sequenced)
	}
}

// Output is what Fill fills. The capacity of each bundle's Data is its limit.
// The unreliable bundle is to be sent first.
type Output struct {
	Unreliable, Reliable Bundle
	// Lost holds the receipts of messages that expired.
	Lost []func(arrived bool)
	// Unsettled says that a message waits for the reliable lane to send what it has.
	Unsettled bool
	// More says that a bundle is full and something is left.
	More bool
}

// Ready reports whether Fill would have work to do.
func (s *Sender) Ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.granting != 0 || len(s.lost) > 0 {
		return true
	}
	for index := range eachBit(s.ready) {
		if !s.starved(index) {
			return true
		}
	}
	return false
}

// starved reports whether a queue's front entry lacks credit.
func (s *Sender) starved(index int) bool {
	q := s.queues[index]
	return q.spent-q.granted >= Window && q.offset == 0 && q.entries.Front().mode.reliable()
}

// Fill takes messages until a bundle is full or none may go. settled says that
// the reliable lane has sent all that it was given.
func (s *Sender) Fill(out *Output, settled bool) {
	out.Unreliable.reset()
	out.Reliable.reset()
	out.Unsettled, out.More = false, false

	s.mu.Lock()
	defer s.mu.Unlock()
	if settled {
		s.hazards = hazards{}
	}
	for channel := range eachBit(uint64(s.granting)) { // at most 32 × 11 bytes
		out.Reliable.open(kindCredit<<kindShift | byte(channel))
		out.Reliable.Data = binary.AppendUvarint(out.Reliable.Data, s.grants[channel])
	}
	s.granting = 0

	var now time.Duration
	if s.depths.Unreliable > 0 {
		now = s.now()
	}
	for !out.More {
		var sets [Priorities]uint64
		candidates := false
		for index := range eachBit(s.ready) {
			if s.expire(index, now); s.mayGo(index, out) {
				sets[s.queues[index].priority()] |= 1 << index
				candidates = true
			}
		}
		if !candidates {
			break
		}
		priority, index := s.scheduler.pick(&sets)
		before := len(out.Reliable.Data) + len(out.Unreliable.Data)
		for {
			out.More = !s.take(index, out)
			if s.expire(index, now); out.More || !s.mayGo(index, out) {
				break
			}
		}
		if taken := len(out.Reliable.Data) + len(out.Unreliable.Data) - before; taken > 0 {
			s.scheduler.charge(priority, index, taken)
		}
	}
	out.Lost, s.lost = s.lost, nil
}

func (s *Sender) mayGo(index int, out *Output) bool {
	q := s.queues[index]
	if q.released == 0 || s.starved(index) {
		return false
	}
	if s.hazards.blocks(index, q.entries.Front().mode) {
		out.Unsettled = true
		return false
	}
	return true
}

// take moves a queue's front entry, or what fits of it, into its bundle. It
// reports whether the whole entry has gone.
func (s *Sender) take(index int, out *Output) bool {
	q := s.queues[index]
	e := q.entries.Front()
	b := &out.Reliable
	if !e.mode.reliable() {
		b = &out.Unreliable
	}
	channel := byte(index)
	if e.mode == Control {
		channel = 0
	}

	if len(e.data) <= MaxUnreliable {
		header := byte(e.mode)<<kindShift | channel
		continues := b.running && b.run == header && b.next == q.next
		if need := 2 + len(e.data); b.room() < need || !continues && b.room() < maxRunHeader+need {
			return false
		}
		if !continues {
			b.open(header)
			b.appendPosition(e.mode, q.next)
		}
		b.Data = append(binary.AppendUvarint(b.Data, uint64(len(e.data))+1), e.data...)
		b.run, b.running, b.next = header, true, q.next.after(e.mode)
		s.spend(q, e)
	} else {
		if b.room() < maxFragmentHeader+minFragment {
			return false
		}
		if q.offset == 0 {
			s.fragments++
			q.fragment = s.fragments
			s.spend(q, e)
		}
		b.open(kindFragment<<kindShift | channel)
		b.Data = binary.AppendUvarint(append(b.Data, byte(e.mode)), q.fragment)
		b.appendPosition(e.mode, q.next)
		b.Data = binary.AppendUvarint(b.Data, uint64(len(e.data)))
		b.Data = binary.AppendUvarint(b.Data, uint64(q.offset))
		n := min(len(e.data)-q.offset, b.room()-2)
		b.Data = append(binary.AppendUvarint(b.Data, uint64(n)), e.data[q.offset:q.offset+n]...)
		if q.offset += n; q.offset < len(e.data) {
			return false
		}
	}

	if e.receipt != nil {
		b.Receipts = append(b.Receipts, e.receipt)
	}
	s.hazards.note(index, e.mode)
	q.next = q.next.after(e.mode)
	s.pop(index)
	return true
}

// spend reserves credit for a whole message.
func (s *Sender) spend(q *queue, e *entry) {
	if e.mode.reliable() && e.mode != Control {
		q.spent += uint64(cost(len(e.data)))
	}
}
