package rpc3

import "github.com/farcall/farcall/internal/warm"

// SurveyReceive implements [warm.Receiver]. It does not overlap Receive.
func (s *session) SurveyReceive(list *warm.List) {
	warm.Add(list, &s.rpc)
	warm.Add(list, &s.bindings)
	warm.Add(list, &s.channels)
	warm.Add(list, s.group)
	s.bindings.byIndex.Survey(list)
	s.channels.Survey(list)
}

// SurveySend implements [warm.Sender].
func (f *offerer) SurveySend(list *warm.List) {
	warm.AddUpTo(list, f, &f.conn)
	f.transport.SurveySend(list)
}
