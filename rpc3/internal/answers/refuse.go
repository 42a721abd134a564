package answers

import (
	"sync"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// A backlog's memory is bounded. Refusals in a row that have one reason share it.
const (
	maxBacklog  = 4 << 20
	refusalCost = 8
	reasonCost  = 96 // and its texts
)

// Refuse tells the caller that a request will never start, and never blocks. A
// refusal that has no room waits for some. If too many do, the connection ends,
// so that no caller is left waiting.
func (s *Sender) Refuse(id uint64, reason errors.Remote) {
	err := s.Send(&message.Answer{Kind: message.KindFailure, ID: id, Failure: reason, NotRun: true})
	if !errors.Is(err, peer.ErrQueueFull) {
		return
	}
	switch first, fits := s.refusals.add(id, reason); {
	case !fits:
		s.Conn.Abort(&peer.CloseError{Err: peer.ErrTooSlow, Reason: "it does not read the refusals of its requests"})
	case first:
		go s.sendBacklog()
	}
}

func (s *Sender) sendBacklog() {
	var encoded []byte
	for run, ok := s.refusals.next(0); ok; run, ok = s.refusals.next(run.cost()) {
		for _, id := range run.ids {
			encoded = s.Append(encoded[:0], &message.Answer{Kind: message.KindFailure, ID: id, Failure: run.reason, NotRun: true})
			s.SendWhenRoom(encoded)
		}
	}
}

// A refusalRun is requests that were refused for the same reason.
type refusalRun struct {
	reason errors.Remote
	ids    []uint64
}

func (r *refusalRun) cost() int {
	return reasonCost + len(r.reason.Function) + len(r.reason.Message) + refusalCost*len(r.ids)
}

// A backlog holds the refusals that wait for room. It is safe for concurrent use.
type backlog struct {
	mu   sync.Mutex
	runs []refusalRun
	cost int // of those, and of the run that is being sent
}

// add keeps a refusal if it fits. first says that nobody is sending the backlog.
func (b *backlog) add(id uint64, reason errors.Remote) (first, fits bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cost > maxBacklog {
		return false, false
	}
	first = b.cost == 0
	if len(b.runs) == 0 || b.runs[len(b.runs)-1].reason != reason {
		run := refusalRun{reason: reason}
		b.runs = append(b.runs, run)
		b.cost += run.cost()
	}
	last := &b.runs[len(b.runs)-1]
	last.ids = append(last.ids, id)
	b.cost += refusalCost
	return first, true
}

// next takes the oldest run. sent is the cost of the one before it.
func (b *backlog) next(sent int) (run refusalRun, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cost -= sent
	if len(b.runs) == 0 {
		b.runs = nil
		return run, false
	}
	run, b.runs[0] = b.runs[0], refusalRun{}
	b.runs = b.runs[1:]
	return run, true
}
