package frame

// This file is for a carrier.Stream, for which no unreliable message may wait.

// FillUnreliable is like Fill, but takes only unreliable messages. It drops those that are behind a reliable one.
func (s *Sender) FillUnreliable(out *Output, bundleSize int) {
	f := s.newFiller(out, bundleSize)
	s.mu.Lock()
	defer s.mu.Unlock()
	f.now = s.now()
	for index := range eachBit(s.ready) {
		for f.unreliableMayGo(index) {
			if !f.take(index) {
				out.More = true
				break
			}
		}
	}
	out.Lost, s.lost = s.lost, nil
}

// unreliableMayGo reports whether a queue's front entry is unreliable, and in time.
func (f *filler) unreliableMayGo(index int) bool {
	s, q := f.sender, f.sender.queues[index]
	s.expire(index, f.now)
	if q.released > 0 && q.entries.Front().mode.reliable() {
		s.doom(index)
		return false
	}
	return q.released > 0
}

// DropUnreliable drops the unreliable messages that wait, and returns the receipts to call.
func (s *Sender) DropUnreliable() (lost []func(arrived bool)) {
	return s.doomWhere(func(*queue) bool { return true })
}

// DropStarved is like DropUnreliable, for the channels that wait for credit.
func (s *Sender) DropStarved() (lost []func(arrived bool)) { return s.doomWhere((*queue).starved) }

func (s *Sender) doomWhere(stuck func(*queue) bool) (lost []func(arrived bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for index := range eachBit(s.ready) {
		if stuck(s.queues[index]) {
			s.doom(index)
		}
	}
	lost, s.lost = s.lost, nil
	return lost
}

// doom drops a queue's released unreliable entries. One that is behind a reliable
// entry goes when it reaches the front, which spares a search of the queue.
func (s *Sender) doom(index int) {
	q := s.queues[index]
	q.doomed = q.released
	s.expire(index, s.now())
}
