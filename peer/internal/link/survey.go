package link

import "github.com/farcall/farcall/internal/warm"

// SurveySend implements [warm.Sender].
func (l *Link) SurveySend(list *warm.List) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.survey(list)
	l.packer.sealer.SurveySend(list)
}

// SurveyReceive implements [warm.Receiver]. It is for the goroutine that calls Receive.
func (l *Link) SurveyReceive(list *warm.List) {
	l.opener.SurveyReceive(list)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.survey(list)
	warm.AddSlice(list, l.verdicts, 1)
}

func (l *Link) survey(list *warm.List) {
	warm.AddUpTo(list, l, &l.acks)
	warm.AddUpTo(list, &l.acks, &l.acks.received)
	warm.Add(list, &l.resends)
	warm.Add(list, &l.repeats)
	warm.Add(list, &l.notices)
	warm.Add(list, &l.clock)
	warm.Add(list, &l.path)
	warm.Add(list, l.alarm.timer)
	l.recovery.ledger.Survey(list)
}
