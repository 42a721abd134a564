package outbound

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/answers"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// A conn records what it is told.
type conn struct {
	corks atomic.Int32

	mu   sync.Mutex
	sent []message.Answer
}

func (c *conn) Cork()   { c.corks.Add(1) }
func (c *conn) Uncork() { c.corks.Add(-1) }

func (c *conn) WaitRoom(context.Context, int, peer.Delivery) error { return nil }

func (c *conn) Send(data []byte, _ peer.Delivery) error {
	var a message.Answer
	a.Parse(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent = append(c.sent, a)
	return nil
}

func withRequests(t *testing.T, test func(*testing.T, *Requests, *conn)) {
	synctest.Test(t, func(t *testing.T) {
		c := new(conn)
		r := New(c, &answers.Sender{Conn: c})
		defer r.Close(peer.ErrClosed)
		test(t, r, c)
	})
}

func TestTheConnectionIsCorkedFromAReplyUntilItsCallerRuns(t *testing.T) {
	withRequests(t, func(t *testing.T, r *Requests, c *conn) {
		q := Blocking()
		id, alone := r.Add(q, 0)
		assert.True(t, alone)
		r.Complete(id, Outcome{Result: []byte{1}})
		assert.EqualValues(t, 1, c.corks.Load())
		assert.Equal(t, Outcome{Result: []byte{1}}, r.Wait(t.Context(), q))
		assert.Zero(t, c.corks.Load())
	})
}

func TestOnlyTheFirstOutcomeCounts(t *testing.T) {
	for name, c := range map[string]struct {
		first   int
		err     error
		cancels []message.Answer
	}{
		"an answer":      {0, nil, nil},
		"a cancellation": {1, context.Canceled, []message.Answer{{Kind: message.KindCancel, ID: 1}}},
		"a timeout":      {2, context.DeadlineExceeded, []message.Answer{{Kind: message.KindCancel, ID: 1, Expired: true}}},
		"the end":        {3, peer.ErrClosed, nil},
	} {
		t.Run(name, func(t *testing.T) {
			withRequests(t, func(t *testing.T, r *Requests, conn *conn) {
				var outcomes []Outcome
				q := Async(func(out Outcome) { outcomes = append(outcomes, out) })
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				id, _ := r.Add(q, time.Second)
				r.CancelWith(ctx, q)
				ends := []func(){
					func() { r.Complete(id, Outcome{}) }, cancel, func() { time.Sleep(time.Second) }, func() { r.Close(peer.ErrClosed) },
				}
				for i := range ends {
					ends[(c.first+i)%len(ends)]()
					synctest.Wait()
				}
				assert.Equal(t, []Outcome{{Err: c.err}}, outcomes)
				assert.Equal(t, c.cancels, conn.sent)
				assert.False(t, r.Withdraw(q))
			})
		})
	}
}

func TestManyRequestsThatTimeOutInTurnShareFewSweeps(t *testing.T) {
	withRequests(t, func(t *testing.T, r *Requests, _ *conn) {
		const open, apart, timeout = 10_000, 10 * time.Microsecond, time.Second
		requests := make([]*Request, open)
		for i := range requests {
			requests[i] = Blocking()
			r.Add(requests[i], timeout)
			time.Sleep(apart)
		}
		sweeps := map[time.Duration]bool{}
		for i, q := range requests {
			require.ErrorIs(t, r.Wait(t.Context(), q).Err, context.DeadlineExceeded)
			now, due := time.Since(r.start), timeout+time.Duration(i)*apart
			require.GreaterOrEqual(t, now, due)
			require.LessOrEqual(t, now, due+open*sweepPerOpen)
			sweeps[now] = true
		}
		assert.Less(t, len(sweeps), 40, "one a millisecond would be 100")
	})
}

func (c *conn) Abort(error) {}

func TestAWithdrawnRequestKeepsNoInterruption(t *testing.T) {
	withRequests(t, func(t *testing.T, r *Requests, _ *conn) {
		q := Blocking()
		q.Interruptible = true
		r.Add(q, 0)
		r.Interrupt()
		require.True(t, r.Withdraw(q))

		id, _ := r.Add(q, 0)
		r.Complete(id, Outcome{})
		_, finished := r.WaitUntil(t.Context(), q, nil)
		assert.True(t, finished)
	})
}

func TestCloseLeavesARequestThatIsBeingSentToItsSender(t *testing.T) {
	withRequests(t, func(t *testing.T, r *Requests, _ *conn) {
		var outcomes []Outcome
		add := func() *Request {
			q := Async(func(out Outcome) { outcomes = append(outcomes, out) })
			q.MarkSending()
			r.Add(q, 0)
			return q
		}
		refused, queued := add(), add()
		r.Close(peer.ErrClosed)
		assert.True(t, r.Withdraw(refused))
		assert.Empty(t, outcomes)
		r.Sent(queued)
		assert.Equal(t, []Outcome{{Err: peer.ErrClosed}}, outcomes)
	})
}
