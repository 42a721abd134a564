package share

import "github.com/farcall/farcall/internal/warm"

// SurveySend implements [warm.Sender].
func (m *Mux) SurveySend(list *warm.List) {
	warm.Add(list, m)
	warm.AddSend(list, m.Carrier)
}

// SurveySend implements [warm.Sender].
func (s *share) SurveySend(list *warm.List) {
	warm.Add(list, s)
	warm.AddSlice(list, s.prefix, 1)
	s.mux.tickets.survey(list)
	s.mux.SurveySend(list)
}

// SurveyReceive implements [warm.Receiver]. It leaves out the shares and their tickets, which the carrier outlives.
func (e events) SurveyReceive(list *warm.List) {
	m := e.mux
	warm.Add(list, m)
	if m.table.latest.Load() == nil {
		warm.AddReceive(list, m.owner)
	}
}

func (t *tickets) survey(list *warm.List) {
	t.mu.Lock()
	defer t.mu.Unlock()
	warm.AddSlice(list, t.sent, 3)
	warm.AddSlice(list, t.free, 1)
}
