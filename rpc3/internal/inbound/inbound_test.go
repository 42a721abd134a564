package inbound

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/answers"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/ratelimit"
)

// A rig is both the connection and the callee. It is polled, and its requests
// stay open until the test answers them.
type rig struct {
	*Channels
	executor *executor.Executor
	ctx      context.Context
	abort    context.CancelCauseFunc

	limit    ratelimit.Limit
	serving  map[uint64]*Request
	calls    []string
	credit   int // messages that have not been released
	queueing sync.Mutex
	room     chan struct{} // not nil while the send queue is full
	answers  []string
}

func newRig(t *testing.T, shared *Shared) *rig {
	r := &rig{executor: executor.New(true), serving: map[uint64]*Request{}}
	r.ctx, r.abort = context.WithCancelCause(t.Context())
	group := r.executor.NewGroup(nil)
	group.Open()
	r.Channels = NewChannels(NewRequests(Config{
		Shared: shared, Conn: r, Group: group, Answers: &answers.Sender{Conn: r},
		Memory: &memory.Account{Budget: &memory.Budget{Unit: 1 << 20}},
	}))
	return r
}

func atMost(requests int) *Shared {
	return &Shared{MaxRequests: requests, MaxBytes: 1 << 20, MaxTotalRequests: 100}
}

func (r *rig) Context() context.Context { return r.ctx }
func (r *rig) Dialled() bool            { return false }
func (r *rig) Abort(cause error)        { r.abort(cause) }

func (r *rig) Release(m peer.Message) {
	if !m.Control {
		r.credit--
	}
}

func (r *rig) WaitRoom(context.Context, int, peer.Delivery) error {
	r.queueing.Lock()
	room := r.room
	r.queueing.Unlock()
	if room != nil {
		<-room
	}
	return nil
}

func (r *rig) Send(data []byte, _ peer.Delivery) error {
	r.queueing.Lock()
	defer r.queueing.Unlock()
	if r.room != nil {
		return peer.ErrQueueFull
	}
	var a message.Answer
	a.Parse(data)
	text := fmt.Sprint(a.ID, " ok")
	if a.Kind == message.KindFailure {
		text = fmt.Sprint(a.ID, " ", a.Failure.Error())
	}
	r.answers = append(r.answers, text)
	return nil
}

func (r *rig) Name() string     { return "F" }
func (r *rig) Run(call *Call)   { r.calls = append(r.calls, string(call.Data[1:])) }
func (r *rig) Serve(q *Request) { r.serving[q.Call.ID] = q }

func (r *rig) NotRun(bool, error, string) {}
func (r *rig) NotAnswered(error)          {}

func (r *rig) AppendLimits(limits []*ratelimit.Limit, _ bool) []*ratelimit.Limit {
	if r.limit.Applies() {
		return append(limits, &r.limit)
	}
	return limits
}

const timeout = time.Minute

func (r *rig) arrive(id uint64, nested bool) {
	head := message.Call{Flags: message.Request, ID: id, Timeout: timeout}
	call := Call{Message: peer.Message{Data: head.AppendHead(nil, "F"), Control: nested}, Callee: r, Deadline: r.requests.Now() + timeout}
	if nested {
		r.PushNested(&call)
	} else {
		r.credit++
		r.Push([]Call{call})
	}
	r.executor.Poll(nil)
}

func (r *rig) request(ids ...uint64) {
	for _, id := range ids {
		r.arrive(id, false)
	}
}

func (r *rig) nested(id uint64) { r.arrive(id, true) }

func (r *rig) reply(id uint64) {
	q := r.serving[id]
	delete(r.serving, id)
	q.Reply(q.AppendReplyHead(nil))
	r.executor.Poll(nil)
}

func TestRequestsWithoutRoomWaitWithTheirCreditAndNestedOnesAreRefused(t *testing.T) {
	r := newRig(t, atMost(1))
	r.request(1, 2, 3)
	r.nested(4)
	assert.Len(t, r.serving, 1)
	assert.Equal(t, 2, r.credit)
	assert.True(t, r.serving[1].Handle().OthersWait())
	r.Cancel(2, false)
	r.reply(1)
	r.executor.Poll(nil)
	r.reply(3)
	assert.Equal(t, []string{"4 call F: busy: " + tooMany, "1 ok", "3 ok"}, r.answers)
	assert.Zero(t, r.credit)
	assert.Zero(t, r.requests.cfg.Shared.running.Load())
}

// No budget counts them, and the other end can bring such an end about by breaking the protocol.
func TestDiscardLetsGoOfWaitingRequests(t *testing.T) {
	r := newRig(t, atMost(1))
	r.request(1, 2, 3)
	r.Discard()
	assert.Zero(t, r.credit)
	r.reply(1)
	assert.Empty(t, r.serving)
}

func TestAReplyWithoutRoomHoldsBackFurtherRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, atMost(10))
		r.request(1)
		room := make(chan struct{})
		r.room = room
		r.reply(1)
		r.request(2)
		assert.Empty(t, r.serving)

		synctest.Wait()
		r.room = nil
		close(room)
		synctest.Wait()
		r.executor.Poll(nil)
		assert.Equal(t, []string{"1 ok"}, r.answers)
		assert.Len(t, r.serving, 1)
	})
}

func TestACancellationReachesAContextThatIsMadeBeforeOrAfterIt(t *testing.T) {
	r := newRig(t, atMost(10))
	r.request(1, 2)
	before := r.serving[1].Context(t.Context())
	r.Cancel(1, false)
	r.Cancel(2, false)
	after := r.serving[2].Context(t.Context())
	assert.ErrorIs(t, before.Err(), context.Canceled)
	assert.ErrorIs(t, after.Err(), context.Canceled)
}

func TestARequestLeavesARateLimitedChannelAtItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, atMost(10))
		r.limit = ratelimit.Limit{PerSecond: 1e-6}
		r.request(1, 2, 3)
		time.Sleep(timeout)
		synctest.Wait()
		r.executor.Poll(nil)
		assert.Equal(t, []string{"2 call F: deadline exceeded", "3 call F: deadline exceeded"}, r.answers)
		assert.Zero(t, r.credit)
	})
}

func TestAnUnreliableCallKeepsItsBytesWhenTheConnectionReusesThem(t *testing.T) {
	r := newRig(t, atMost(1))
	lent := make([]byte, 4<<10)
	var want []string
	for _, size := range []int{1, minBuffer, minBuffer + 1, peer.MaxDatagram, len(lent)} {
		for i := range size {
			lent[i] = byte(size + i)
		}
		want = append(want, string(lent[1:size]))
		r.Push([]Call{{Message: peer.Message{Data: lent[:size], Reliability: peer.Unreliable}, Callee: r}})
	}
	clear(lent)
	r.executor.Poll(nil)
	assert.Equal(t, want, r.calls)
}

func isIdle(d *Drain) bool {
	select {
	case <-d.Idle():
		return true
	default:
		return false
	}
}

func TestADrainAdmitsNestedRequestsOnlyWhileAnOriginalHandlerWaits(t *testing.T) {
	shared := atMost(10)
	one, other := newRig(t, shared), newRig(t, shared)
	one.request(1)
	d := NewDrain([]*Requests{one.requests, other.requests})
	other.nested(1)

	original := one.serving[1].Handle()
	original.BeginNested()
	other.request(2)
	other.nested(3)
	original.EndNested()
	require.Contains(t, other.serving, uint64(3))

	other.serving[3].Handle().BeginNested()
	other.nested(4)
	original.BeginNested() // for work that outlives the handler
	one.reply(1)
	other.nested(5)

	assert.False(t, isIdle(d))
	other.reply(3)
	assert.True(t, isIdle(d))
	const refused = " call F: busy: shutting down"
	assert.Equal(t, []string{"1" + refused, "2" + refused, "4" + refused, "5" + refused, "3 ok"}, other.answers)
}

func TestADrainWaitsNeitherForExemptRequestsNorForClosedConnections(t *testing.T) {
	shared := atMost(10)
	one, other := newRig(t, shared), newRig(t, shared)
	one.request(1)
	other.request(1, 2)
	one.serving[1].Context(t.Context())
	d := NewDrain([]*Requests{one.requests, other.requests})
	for range 2 {
		one.serving[1].Handle().Exempt()
	}
	other.reply(1)
	assert.False(t, isIdle(d))
	other.Close()
	assert.True(t, isIdle(d))
	one.reply(1)
	other.reply(2)
	assert.Zero(t, d.running)
}
