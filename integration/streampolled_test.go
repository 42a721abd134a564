package integration_test

import (
	"context"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// A game is both ends' loop, on the test's goroutine. It has no lock, so the race
// detector finds any user code that runs beside it.
type game struct {
	*scene
	inPoll bool
}

func inGame(t *testing.T, test func(*testing.T, *game)) {
	in(t, []setting{polled, polledLossy}, func(t *testing.T, s *scene) {
		s.connectStill(1)
		test(t, &game{scene: s})
	})
}

// playUntil polls, and calls done after each frame.
func (g *game) playUntil(done func() bool) {
	g.t.Helper()
	g.await(func() bool {
		start := time.Now()
		g.inPoll = true
		g.server.Poll()
		g.client.Poll()
		g.inPoll = false
		require.Zero(g.t, time.Since(start), "Poll waited")
		return done()
	})
}

func TestAPolledGameSendsAndReceivesStreamsInsidePoll(t *testing.T) {
	inGame(t, func(t *testing.T, g *game) {
		var heard, shown []int
		var results []error
		scores, inputs := make(chan int, 4), make(chan int, 4)
		g.server.MustRegister("Scores", func(ctx context.Context) numbers { return rpc3.FromChan(ctx, scores) })
		g.server.MustRegister("Inputs", func(in numbers) {
			next, stop := iter.Pull2(in)
			defer stop()
			for n, _, ok := next(); ok; n, _, ok = next() {
				assert.True(t, g.inPoll)
				heard = append(heard, n)
			}
		})
		show := func(n int) {
			assert.True(t, g.inPoll)
			shown = append(shown, n)
		}
		done := func(err error) {
			assert.True(t, g.inPoll)
			results = append(results, err)
		}
		require.NoError(t, rpc3.StreamAsync(t.Context(), g.toServer, "Scores", show, done))
		require.NoError(t, rpc3.InvokeAsync(t.Context(), g.toServer, "Inputs", func(_ struct{}, err error) { done(err) }, rpc3.FromChan(t.Context(), inputs)))

		for _, ch := range []chan int{scores, inputs} {
			sent := 0
			g.playUntil(func() bool {
				select {
				case ch <- sent:
					sent++
				default:
				}
				return sent == 100
			})
			close(ch)
		}
		g.playUntil(func() bool { return len(results) == 2 })
		assert.Equal(t, []error{nil, nil}, results)
		assert.Equal(t, upTo(100), heard)
		assert.Equal(t, upTo(100), shown)
	})
}

func TestAnEndlessStreamGetsOnlyAShareOfEachPoll(t *testing.T) {
	inGame(t, func(t *testing.T, g *game) {
		made, shown, results := 0, 0, []error(nil)
		g.server.MustRegister("Endless", func() iter.Seq[bool] {
			return func(yield func(bool) bool) {
				for yield(true) {
					made++
				}
			}
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		require.NoError(t, rpc3.StreamAsync(ctx, g.toServer, "Endless", func(bool) {
			shown++
			if shown == 50_000 {
				cancel()
			}
		}, func(err error) { results = append(results, err) }))
		madeBefore, shownBefore := 0, 0
		g.playUntil(func() bool {
			require.LessOrEqual(t, made-madeBefore, 4096)
			require.LessOrEqual(t, shown-shownBefore, 4096)
			madeBefore, shownBefore = made, shown
			return len(results) > 0 && len(openStreams(g.server)) == 0
		})
		assert.Equal(t, 50_000, shown, "none after the cancellation")
		require.Len(t, results, 1)
		assert.ErrorIs(t, results[0], context.Canceled)
	})
}

func TestAStreamWhoseCallbackFailsIsNotComplete(t *testing.T) {
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.connect(1)
		registerStreams(s.server)
		var results tape[error]
		require.NoError(t, rpc3.StreamAsync(t.Context(), s.toServer, "Count", func(string) { t.Error("it ran") }, results.add, 2))
		assert.ErrorIs(t, results.await(s, 1)[0], errors.BadResult)
		require.NoError(t, rpc3.StreamAsync(t.Context(), s.toServer, "Count", func(int) { panic("oh") }, results.add, -1))
		assert.ErrorContains(t, results.await(s, 2)[1], "panicked")
		s.awaitNoStreams()
	})
}

func TestAPolledStreamsHandlerEndsBeforeOnDisconnect(t *testing.T) {
	inGame(t, func(t *testing.T, g *game) {
		var events []string
		g.server.OnDisconnect(func(*peer.Conn, error) { events = append(events, "disconnect") })
		g.server.MustRegister("Wait", func(ctx context.Context) numbers {
			events = append(events, "begin")
			return func(yield func(int, error) bool) {
				defer func() { events = append(events, "end") }()
				rpc3.FromChan(context.WithoutCancel(ctx), make(chan int))(yield)
			}
		})
		require.NoError(t, rpc3.StreamAsync(t.Context(), g.toServer, "Wait", func(int) {}, func(error) {}))
		g.playUntil(func() bool { return len(events) > 0 })
		require.NoError(t, g.Clients[0].Conn.Close())
		g.playUntil(func() bool { return slices.Contains(events, "disconnect") })
		assert.Equal(t, []string{"begin", "end", "disconnect"}, events)
	})
}

func TestAGameThatStopsPollingLeavesNoGoroutines(t *testing.T) {
	inGame(t, func(t *testing.T, g *game) {
		registerStreams(g.server)
		shown := 0
		require.NoError(t, rpc3.StreamAsync(context.Background(), g.toServer, "Count", func(int) { shown++ }, func(error) {}, -1))
		g.playUntil(func() bool { return shown > 0 })
		for range 50 { // only the server goes on, and the client's batch fills up
			g.server.Poll()
			time.Sleep(frame)
		}
		assert.Len(t, openStreams(g.client), 1) // the test fails if a goroutine outlives it
	})
}

func TestAPolledHandlerCannotBlockOnAStream(t *testing.T) {
	inGame(t, func(t *testing.T, g *game) {
		var errs []error
		g.server.MustRegister("Try", func(ctx context.Context, in numbers) {
			_, err := collect(rpc3.Stream[int](ctx, g.toClient, "Count", 1))
			errs = append(errs, err, rpc3.InvokeAsync(ctx, g.toClient, "Sum", func(int, error) {}, in))
		})
		requestMany(t, 1, g.toServer, "Try", countTo(0, nil))
		g.playUntil(func() bool { return len(errs) > 0 })
		assert.ErrorContains(t, errs[0], "use StreamAsync")
		assert.ErrorContains(t, errs[1], "cannot send another")
	})
}
