package frame

import "github.com/farcall/farcall/internal/warm"

// SurveySend implements [warm.Sender], for a connection that sends offers.
func (s *Sender) SurveySend(list *warm.List) {
	s.mu.Lock()
	defer s.mu.Unlock()
	warm.AddUpTo(list, s, &s.queues)
	warm.AddSlice(list, s.offers.data, len(s.offers.data))
	warm.AddSlice(list, s.offers.list, 1)
	s.receipts.survey(list)
}

// SurveyReceive implements [warm.Receiver], for the bundles that a packet settles.
func (s *Sender) SurveyReceive(list *warm.List) {
	s.mu.Lock()
	defer s.mu.Unlock()
	warm.Add(list, &s.mu)
	warm.Add(list, &s.receipts)
	s.receipts.survey(list)
}

func (r *receipts) survey(list *warm.List) {
	const usual = 3 // tickets
	warm.AddSlice(list, r.tickets, usual)
	for _, t := range r.tickets[:min(len(r.tickets), usual)] {
		warm.AddSlice(list, t.tags, 1)
	}
	warm.AddSlice(list, r.free, 1)
	warm.AddSlice(list, r.fates, 1)
}

// SurveyReceive implements [warm.Receiver]. It must not overlap Receive.
func (r *Receiver) SurveyReceive(list *warm.List) {
	warm.AddUpTo(list, r, &r.orders)
	warm.Add(list, &r.orders[r.latest])
	warm.Add(list, &r.accounts[r.latest])
}
