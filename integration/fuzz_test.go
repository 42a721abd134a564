package integration_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/wire"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// Whatever an admitted client sends, the server neither panics nor leaks, ends
// the connection only for a stated cause, and goes on serving. The script is a
// list of messages, each a byte that says how it travels and then its prefixed data.
func FuzzSession(f *testing.F) {
	const ordered, unreliable, control = 0, 3, 5
	script := func(how byte, messages ...string) (b []byte) {
		for _, m := range messages {
			b = wire.AppendPrefixed(append(b, how), m)
		}
		return b
	}
	f.Add(false, script(ordered, "\x81\x01\x01A\x92\x01\x02", "\x82\x01\x01\x64\x92\x01\x02", "\x80\x09\x90"))
	f.Add(true, script(ordered, "\x85\x02\x01M\x01\x91\x05", "\x81\x03\x01D\x91\xd7\x50\x01\x81\xa2HP\xcd\x01\x00"))
	f.Add(false, script(unreliable, "\xb9\x04\x01S\x00\x00\x00\x00\x00\x00\x00\x01\x04\x01k\x01v\x91\x81\xa1a\xc0", "\x81\x00\x01L\x90"))
	f.Add(false, script(control, "\x83\x05\x01W\x07\x64\x90", "\x4b\x07", "\x83\x06\x01B\x08\x64\x90", "\x4a\x01\x03", "\x49\x03\x01F\x00no", "\x4c\x01"))
	f.Add(true, script(128|control, "\xc3\x07\x01E\x09\x64\x07\x90", "\x54\x09\x02\x01\xc0", "\x54\x09\x00\x01\x05", "\x53\x09\x01", "\x55\x09\x04"))
	f.Fuzz(func(t *testing.T, polled bool, script []byte) {
		synctest.Test(t, func(t *testing.T) {
			s := newScene(t, setting{polled: polled})
			s.cfg.Server.RPC.MaxRequests = 3
			s.connectStill(0)
			registerAssortment(t, s.server)
			raw := s.addRawClient()
			for r := wire.Read(script); r.More(); {
				how, data := r.Byte(), r.Prefixed()
				d := peer.Delivery{Reliability: peer.Reliability(how % 8 % control), Control: how%8 >= control, Channel: how / 8 % 4}
				if len(data) <= raw.MaxMessageSize() && raw.Send(data, d) != nil {
					break
				}
				if how >= 128 {
					s.Run(3 * delay)
				}
			}
			s.Run(10 * delay)

			if cause := context.Cause(raw.Context()); cause != nil {
				assert.ErrorIs(t, cause, peer.ErrProtocol)
			}
			assert.NotContains(t, s.log.String(), `msg="farcall: panic"`)
			sum := 0
			require.NoError(t, rpc3.InvokeAsync(t.Context(), s.server.Local(), "A", func(n int, _ error) { sum = n }, 1, 2))
			s.Await(func() bool { synctest.Wait(); return sum == 3 })
			require.NoError(t, raw.Close())
			s.Run(10 * delay)
			assert.Empty(t, s.server.Conns())
		})
	})
}

func registerAssortment(t *testing.T, r *rpc3.RPC) {
	add(t, r, &Player{}, 1)
	door := add(t, r, &Door{}, 2)
	r.MustRegister("A", func(a, b int) int { return a + b })
	r.MustRegister("V", func(c *rpc3.Caller, rest ...any) ([]any, error) { return append(rest, c.Time()), nil })
	r.MustRegister("D", func(*Player, ...map[*Door][]string) {}, rpc3.AllowDeref())
	r.MustRegister("L", func() {}, rpc3.Limit(rpc3.RateLimit{PerSecond: 20, Burst: 1}))
	r.MustRegister("E", func(in iter.Seq2[any, error]) iter.Seq2[any, error] { return in })
	r.MustRegister("W", func(ctx context.Context) {
		if !r.Config().Polled {
			<-ctx.Done()
		}
	})
	r.MustRegister("B", func(ctx context.Context, c *rpc3.Caller) (any, error) {
		return rpc3.Invoke[any](ctx, r.To(c.Conn()), "Back")
	})
	require.NoError(t, r.RegisterMethod("M", func(e *Entity, n int) int { return n }))
	_, err := r.Slot("S", func(map[string]*int) {}, rpc3.BoundTo(door))
	require.NoError(t, err)
	r.InterceptIncoming(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
		if call.Header("k") != "" {
			if _, err := call.Args(); err != nil {
				return err
			}
		}
		return next(ctx)
	})
}

// Any sequence of operations keeps the contracts. Each takes three bytes.
func FuzzOperations(f *testing.F) {
	f.Add(byte(0), []byte("\x00\x00\x00\x00\x03\x01\x01\x04\x02\x02\x00\x00\x06\x09\x00\x03\x01\x00\x04\x00\x00"))
	f.Add(byte(1), []byte("\x00\x02\xff\x05\x00\x03\x00\x04\x00\x07\x00\x00\x00\x00\x00\x02\x01\x00\x07\x00\x00\x08\x20\x00\x00\x01\x00"))
	f.Add(byte(2), []byte("\x02\x00\x00\x01\x00\x00\x09\x00\x00\x00\x00\x00\x02\x00\x00"))
	f.Add(byte(7), []byte("\x05\x01\x09\x03\x00\x00\x06\x02\x00\x00\x84\x00\x09\x01\x00"))
	f.Add(byte(10), append(slices.Repeat([]byte("\x08\xda\x00"), 70), "\x02\x00\x00"...))
	f.Fuzz(func(t *testing.T, flags byte, script []byte) {
		synctest.Test(t, func(t *testing.T) {
			s := newScene(t, setting{polled: flags&1 != 0, lossy: flags&2 != 0})
			s.cfg.Seed = uint64(flags >> 3)
			if flags&4 != 0 {
				s.cfg.Server.RPC.MaxRequests = 2
				s.cfg.Server.RPC.RateLimit = rpc3.RateLimit{PerSecond: 1000, Burst: 5}
			}
			s.connect(1)
			m := newModel(s)
			for op := range slices.Chunk(script[:min(len(script), 300)/3*3], 3) {
				m.step(op[0], op[1], op[2])
			}
			m.check()
		})
	})
}

// A model makes calls from the client, and knows what must become of them.
type model struct {
	*scene
	sent             []sentCall
	ran, receipts    *tape[int]
	answered         tape[int]
	oneWay, requests int
	closed           bool
	outage           time.Duration
	removeIntercepts func()
}

type sentCall struct {
	reliability peer.Reliability
	channel     int
	request     bool
}

func newModel(s *scene) *model {
	m := &model{scene: s, ran: new(tape[int]), receipts: new(tape[int])}
	for name := range 4 {
		s.server.MustRegister(fmt.Sprint("Run", name), func(id int, _ []byte) int {
			m.ran.add(id)
			return id
		})
	}
	_, err := s.server.Slot("Run", func(id int, _ []byte) { m.ran.add(id) })
	require.NoError(s.t, err)
	return m
}

func (m *model) step(op, a, b byte) {
	switch op % 10 {
	case 0, 1:
		m.call(op%10 == 1, a, b)
	case 2, 3:
		m.request(op%10 == 3, a, b)
	case 4:
		m.toggleInterceptors()
	case 5:
		m.client.Batch(func() {
			for i := range b % 16 {
				m.call(false, a+i*b, i)
			}
		})
	case 6:
		time.Sleep(time.Duration(a) * time.Millisecond)
	case 7:
		if !m.server.Unregister("Other") {
			m.server.MustRegister("Other", func() {})
		}
		_ = m.toServer.Channel(int(a % 3)).Call("Other") // it only has to leave the rest alone
	case 8:
		m.cut(time.Duration(a) * time.Millisecond)
	case 9:
		m.closed = true
		require.NoError(m.t, []*peer.Conn{m.Clients[0].Conn, m.Clients[0].ServerConn}[a%2].Close())
	}
}

// maxOutage bounds all of a script's cuts together. In a row, longer ones would rightly time the connection out.
const maxOutage = 3 * time.Second

func (m *model) cut(outage time.Duration) {
	outage = min(outage, maxOutage-m.outage)
	m.outage += outage
	m.Network.Partition(m.Server.Host(), m.Clients[0].Host())
	time.Sleep(outage)
	m.Network.Heal(m.Server.Host(), m.Clients[0].Host())
}

func (m *model) toggleInterceptors() {
	if m.removeIntercepts != nil {
		m.removeIntercepts()
		m.removeIntercepts = nil
		return
	}
	pass := func(ctx context.Context, _ *rpc3.CallInfo, next func(context.Context) error) error { return next(ctx) }
	in, out := m.server.InterceptIncoming(pass), m.client.InterceptOutgoing(pass)
	m.removeIntercepts = func() { in(); out() }
}

func (m *model) plan(a, b byte) (c sentCall, to rpc3.Target, name string, padding []byte) {
	c = sentCall{reliability: reliabilities[a%5], channel: int(a / 5 % 3)}
	to = m.toServer.Reliability(c.reliability).Channel(c.channel).Priority(peer.Priority(a / 15 % 4))
	return c, to, fmt.Sprint("Run", a/60%4), make([]byte, int(b)*int(b)/16)
}

func (m *model) queued(c sentCall, err error) bool {
	if err != nil {
		require.True(m.t, m.closed && errors.Is(err, peer.ErrClosed), "%v", err)
		return false
	}
	m.sent = append(m.sent, c)
	return true
}

func (m *model) call(signal bool, a, b byte) {
	id := len(m.sent)
	c, to, name, padding := m.plan(a, b)
	to = to.Receipt(func(*peer.Conn, bool) { m.receipts.add(id) })
	send := to.Call
	if signal {
		send, name = to.Signal, "Run"
	}
	if m.queued(c, send(name, id, padding)) {
		m.oneWay++
	}
}

func (m *model) request(cancelled bool, a, b byte) {
	id := len(m.sent)
	c, to, name, padding := m.plan(a, b)
	c.request = true
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Hour)
	m.t.Cleanup(cancel)
	conn := m.Clients[0].Conn
	if m.queued(c, rpc3.InvokeAsync(ctx, to, name, func(result int, err error) {
		switch {
		case err == nil:
			assert.Equal(m.t, id, result)
		case errors.Is(err, context.Canceled):
			assert.True(m.t, cancelled)
		default:
			assert.ErrorIs(m.t, err, peer.ErrClosed)
			assert.Error(m.t, conn.Context().Err())
		}
		m.answered.add(id)
	}, id, padding)) {
		m.requests++
	}
	if cancelled {
		cancel()
	}
}

func (m *model) check() {
	t := m.t
	answered, receipts := m.answered.await(m.scene, m.requests), m.receipts.await(m.scene, m.oneWay)
	time.Sleep(time.Second) // for the rate limit, and for anything that comes twice
	assert.ElementsMatch(t, upTo(len(m.sent)), slices.Concat(answered, receipts))
	assert.Equal(t, len(m.sent), m.answered.len()+m.receipts.len())

	ran := map[int]bool{}
	var latest [3]int // of the ordered and sequenced calls that have run, by channel
	for _, id := range m.ran.all() {
		c := m.sent[id]
		require.False(t, ran[id], "call %d ran twice", id)
		ran[id] = true
		if !c.request && (c.reliability == peer.Reliable || c.reliability == peer.Unreliable) {
			continue
		}
		for before, b := range m.sent[:id] {
			if b.channel == c.channel && b.reliability == peer.ReliableOrdered && !b.request {
				require.True(t, ran[before], "call %d ran ahead of ordered call %d", id, before)
			}
		}
		if !c.request {
			require.GreaterOrEqual(t, id, latest[c.channel], "a call ran after it was overtaken")
			latest[c.channel] = id
		}
	}
	if m.closed {
		return
	}
	for id, c := range m.sent {
		if !c.request && (c.reliability == peer.ReliableOrdered || c.reliability == peer.Reliable) {
			assert.True(t, ran[id], "reliable call %d never ran", id)
		}
	}
}
