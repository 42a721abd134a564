package peer

import "github.com/farcall/farcall/internal/warm"

// SurveySend implements [warm.Sender].
func (i innerConn) SurveySend(list *warm.List) {
	c := i.conn
	warm.AddUpTo(list, c, &c.inbound)
	c.sender.SurveySend(list)
	warm.AddSend(list, c.carrier)
}

// SurveyReceive implements [warm.Receiver], as far as [inbound], which has a list of its own.
func (e events) SurveyReceive(list *warm.List) {
	c := e.conn
	warm.AddUpTo(list, c, &c.closer)
	c.sender.SurveyReceive(list)
}

// survey lists what a bundle touches. It needs the lock held.
func (in *inbound) survey(list *warm.List) {
	in.frames.SurveyReceive(list)
	warm.AddSlice(list, in.messages, 1)
	warm.AddReceive(list, in.receiver)
}
