package frame

// TakeUnsent removes from a closed sender the messages that have not wholly left,
// and shows each to see, under the lock. Drop reports their receipts as lost.
func (s *Sender) TakeUnsent(see func(data []byte)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for index, q := range s.queues {
		for q != nil && q.entries.Len() > 0 {
			e := q.entries.Front()
			see(e.data)
			if e.receipt != nil {
				s.lost = append(s.lost, e.receipt)
			}
			s.pop(index)
		}
	}
}
