package integration_test

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"maps"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

type numbers = iter.Seq2[int, error]

// countTo yields the numbers below n, or all if n is negative, and then failure unless that is nil.
func countTo(n int, failure error) numbers {
	return func(yield func(int, error) bool) {
		for i := 0; i != n; i++ {
			if !yield(i, nil) {
				return
			}
		}
		if failure != nil {
			yield(0, failure)
		}
	}
}

func sum(in numbers) (total int, err error) {
	for n, err := range in {
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

func registerStreams(r *rpc3.RPC) {
	r.MustRegister("Count", func(n int) numbers { return countTo(n, nil) })
	r.MustRegister("Sum", sum)
	r.MustRegister("Echo", func(in numbers) numbers { return in })
}

// collect returns a stream's items, and the error that ended it.
func collect[T any](stream iter.Seq2[T, error]) (items []T, err error) {
	for item, err := range stream {
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

func streamOf(t *testing.T, to rpc3.Target, name string, args ...any) ([]int, error) {
	return collect(rpc3.Stream[int](t.Context(), to, name, args...))
}

// openStreams returns those of r's only connection.
func openStreams(r *rpc3.RPC) []rpchook.Stream { return rpchook.Of(r).Streams(r.Conns()[0]) }

func (s *scene) awaitNoStreams() {
	s.t.Helper()
	s.await(func() bool { return len(openStreams(s.server))+len(openStreams(s.client)) == 0 })
}

// hereAndThere runs a test on the server's own functions, and over a connection.
func (s *scene) hereAndThere(test func(to rpc3.Target)) {
	test(s.toServer)
	test(s.server.Local())
	time.Sleep(2 * frame) // for a Poll that ends a cancelled local handler
	s.awaitNoStreams()
}

func TestStreamsGoEachWayAndBoth(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		registerStreams(s.server)
		const n = 30_000 // more than the first credit
		s.hereAndThere(func(to rpc3.Target) {
			counted, err := streamOf(t, to, "Count", n)
			require.NoError(t, err)
			assert.True(t, slices.Equal(upTo(n), counted))
			assert.Equal(t, n*(n-1)/2, invoke[int](t, to, "Sum", slices.Values(upTo(n))))
			echoed, err := streamOf(t, to, "Echo", countTo(n, nil))
			require.NoError(t, err)
			assert.True(t, slices.Equal(upTo(n), echoed))
		})
	})
}

func TestAServerCanStreamFromItsClient(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		registerStreams(s.client)
		// Both ends number their requests from 1, and this one is nested in the other.
		s.server.MustRegister("Relay", func(ctx context.Context, in numbers) numbers { return rpc3.Stream[int](ctx, s.toClient, "Echo", in) })
		got, err := streamOf(t, s.toServer, "Relay", countTo(50_000, nil))
		require.NoError(t, err)
		assert.True(t, slices.Equal(upTo(50_000), got))
	})
}

func TestItemsMayBeLargerThanTheCreditButNotThanTheLimit(t *testing.T) {
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.cfg.Server.RPC.Limits.MaxSize, s.cfg.Server.Peer.MaxMessageSize = 400_000, 2<<10
		s.connect(1)
		s.server.MustRegister("Echo", func(in iter.Seq2[[]byte, error]) iter.Seq2[[]byte, error] { return in })
		sent := [][]byte{bytes.Repeat([]byte("abc"), 100_000), {1}, bytes.Repeat([]byte("z"), 70_000)}
		got, err := collect(rpc3.Stream[[]byte](t.Context(), s.toServer, "Echo", slices.Values(append(sent, make([]byte, 400_001)))))
		assert.True(t, slices.EqualFunc(sent, got, bytes.Equal))
		assert.Contains(t, assertRemote(t, err, errors.BadArguments, "Echo"), "item 4")
	})
}

func TestAHandlersFailureFollowsItsItems(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		const outOfStock = errors.FirstApplicationCode
		then := func(end func()) func() iter.Seq[any] {
			return func() iter.Seq[any] {
				return func(yield func(any) bool) {
					_ = yield(0) && yield(1) && yield(2)
					end()
					yield(make(chan int))
				}
			}
		}
		s.server.MustRegister("Fail", func() numbers { return countTo(3, outOfStock) })
		s.server.MustRegister("Panic", then(func() { panic("oh") }))
		s.server.MustRegister("Exit", then(runtime.Goexit))
		s.server.MustRegister("Unsendable", then(func() {}))
		s.server.MustRegister("Text", func() iter.Seq[any] { return slices.Values([]any{0, 1, 2, "three", 4}) })
		s.server.MustRegister("Early", func() (numbers, error) { return nil, outOfStock })
		s.server.MustRegister("Nil", func() numbers { return nil })
		s.hereAndThere(func(to rpc3.Target) {
			for name, code := range map[string]errors.Code{
				"Fail": outOfStock, "Panic": errors.HandlerPanicked, "Exit": errors.HandlerPanicked,
				"Unsendable": errors.BadResult, "Text": errors.BadResult,
			} {
				got, err := streamOf(t, to, name)
				assert.Equal(t, upTo(3), got, name)
				assertRemote(t, err, code, name)
				assert.NotErrorIs(t, err, rpc3.ErrNotRun, name)
			}
			_, err := streamOf(t, to, "Early")
			assert.ErrorIs(t, err, outOfStock)
			assert.NotErrorIs(t, err, rpc3.ErrNotRun)
			_, err = streamOf(t, to, "Nil")
			assert.NoError(t, err)
		})
	})
}

func TestACallersFailureFollowsItsItemsAndFailsTheCall(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		var seen tape[string]
		s.server.MustRegister("Careless", func(in numbers) int {
			got, err := collect(in)
			seen.add(fmt.Sprint(got, err != nil))
			return len(got)
		})
		// The failure is that of another call, which did not run. This one did.
		broken := fmt.Errorf("the disk broke: %w", rpc3.ErrNotRun)
		panics := func(yield func(int) bool) {
			_ = yield(0) && yield(1)
			panic("oh")
		}
		s.hereAndThere(func(to rpc3.Target) {
			err := request(t.Context(), to, "Careless", countTo(2, broken))
			assert.ErrorContains(t, err, "the disk broke")
			assert.NotErrorIs(t, err, rpc3.ErrNotRun)
			assert.ErrorContains(t, request(t.Context(), to, "Careless", panics), "panicked")
			assert.ErrorContains(t, request(t.Context(), to, "Careless", slices.Values([]any{0, 1, make(chan int)})), "item 3")
			assert.ErrorIs(t, request(t.Context(), to, "Careless", slices.Values([]any{0, 1, "two"})), errors.BadArguments)
		})
		assert.Equal(t, slices.Repeat([]string{"[0 1] true"}, 8), seen.all())
	})
}

func TestLeavingTheLoopCancelsTheHandlerAndTheSource(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		var ends tape[error]
		s.server.MustRegister("Echo", func(ctx context.Context, in numbers) numbers {
			return func(yield func(int, error) bool) {
				in(yield)
				ends.add(ctx.Err())
			}
		})
		s.hereAndThere(func(to rpc3.Target) {
			before := ends.len()
			source := func(yield func(int, error) bool) {
				countTo(-1, nil)(yield)
				ends.add(context.Canceled)
			}
			for n, err := range rpc3.Stream[int](t.Context(), to, "Echo", source) {
				require.NoError(t, err)
				if n == 10 {
					break
				}
			}
			assert.Equal(t, 2, countOf(ends.await(s, before+2)[before:], context.Canceled))
		})
	})
}

func TestAHandlerMayAnswerBeforeItsStreamEnds(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		var kept tape[numbers]
		s.server.MustRegister("Second", func(in numbers) (n int, err error) {
			kept.add(in)
			for range 2 { // each loop reads one item
				for n, err = range in {
					break
				}
			}
			return n, err
		})
		s.hereAndThere(func(to rpc3.Target) { assert.Equal(t, 1, invoke[int](t, to, "Second", countTo(-1, nil))) })
		for _, in := range kept.all() {
			got, err := collect(in)
			assert.Empty(t, got)
			assert.Error(t, err, "read after its handler returned")
		}
	})
}

func TestAnIteratorThatStopsQuietlyWithItsContextIsNotComplete(t *testing.T) {
	withThreads(t, func(t *testing.T, s *scene) {
		s.connect(1)
		quiet := func(ctx context.Context) iter.Seq[int] {
			return func(yield func(int) bool) {
				yield(1)
				<-ctx.Done()
			}
		}
		var sums tape[error]
		s.server.MustRegister("Quiet", quiet)
		s.server.MustRegister("Sum", func(in numbers) {
			_, err := sum(in)
			sums.add(err)
		})
		s.server.InterceptIncoming(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
			if call.Name == "Quiet" {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, time.Second)
				defer cancel()
			}
			return next(ctx)
		})
		got, err := streamOf(t, s.toServer, "Quiet")
		assert.Equal(t, []int{1}, got)
		assertRemote(t, err, errors.DeadlineExceeded, "Quiet")

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(settle, cancel)
		assert.ErrorIs(t, request(ctx, s.toServer, "Sum", quiet(ctx)), context.Canceled)
		assert.Error(t, sums.await(s, 1)[0])
	})
}

func TestACallMustHaveTheStreamsOfItsFunction(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		registerStreams(s.server)
		s.server.MustRegister("Plain", func() int { return 1 })
		untouched := func(func(int) bool) { t.Error("the iterator of a refused call ran") }
		stream := func(to rpc3.Target, name string, args ...any) error {
			_, err := streamOf(t, to, name, args...)
			return err
		}
		s.hereAndThere(func(to rpc3.Target) {
			for want, err := range map[string]error{
				"call it with Stream":       request(t.Context(), to, "Count", 1),
				"call it with Invoke":       stream(to, "Plain"),
				"takes a stream of int":     request(t.Context(), to, "Sum", []int{1}),
				"takes no stream":           request(t.Context(), to, "Plain", untouched),
				"wrong number of arguments": stream(to, "Echo", untouched, 1),
				"not registered":            stream(to, "Missing", untouched),
				"only one argument":         request(t.Context(), to, "Sum", untouched, untouched),
				"pairs of int and int":      request(t.Context(), to, "Sum", maps.All(map[int]int{})),
				"only a request":            to.Call("Sum", untouched),
			} {
				assert.ErrorContains(t, err, want)
				assert.ErrorIs(t, err, rpc3.ErrNotRun, want)
			}
		})
		failures := errorsOf(s.client)
		require.NoError(t, s.toServer.Call("Count", 1))
		assert.ErrorIs(t, failures.await(s, 1)[0], errors.BadArguments)
	})
}

func (e *Entity) Absorb(factor int, hits numbers, label string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for hit, err := range hits {
			if err != nil {
				return
			}
			e.HP -= factor * hit
			if !yield(fmt.Sprint(label, e.HP)) {
				return
			}
		}
	}
}

func TestMethodsStubsAndGuardsHaveStreams(t *testing.T) {
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.connect(1)
		registerStreams(s.server)
		add(t, s.server, &Entity{HP: 100}, 7)
		require.NoError(t, s.server.RegisterMethod("Absorb", (*Entity).Absorb, rpc3.Guard(func(c *rpc3.Caller) error {
			if c.Header("key") == "" {
				return errors.Forbidden
			}
			return nil
		})))
		var api struct {
			Count func(context.Context, int) numbers
			Sum   func(context.Context, numbers) (int, error)
		}
		require.NoError(t, rpc3.Bind(s.toServer, "", &api))
		total, err := api.Sum(t.Context(), api.Count(t.Context(), 5))
		require.NoError(t, err)
		assert.Equal(t, 10, total)

		var entity struct {
			Absorb func(context.Context, int, iter.Seq[int], string) iter.Seq2[string, error]
		}
		require.NoError(t, rpc3.Bind(s.toServer.OnID(7), "", &entity))
		_, err = collect(entity.Absorb(t.Context(), 2, func(func(int) bool) { t.Error("it ran") }, "hp="))
		assert.ErrorIs(t, err, errors.Forbidden)
		assert.ErrorIs(t, err, rpc3.ErrNotRun)
		require.NoError(t, rpc3.Bind(s.toServer.OnID(7).Header("key", "k"), "", &entity))
		left, err := collect(entity.Absorb(t.Context(), 2, slices.Values([]int{1, 10}), "hp="))
		require.NoError(t, err)
		assert.Equal(t, []string{"hp=98", "hp=78"}, left)
	})
}

func TestInterceptorsWrapTheWholeStreamAndCannotSpoilIt(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		var runs tape[int]
		s.server.MustRegister("Slow", func() numbers {
			runs.add(1)
			time.Sleep(time.Minute)
			return countTo(2, errors.Busy)
		})
		var took tape[time.Duration]
		refusals := 2
		s.server.InterceptIncoming(func(ctx context.Context, _ *rpc3.CallInfo, next func(context.Context) error) error {
			if refusals > 0 {
				refusals--
				return errors.Busy
			}
			start := time.Now()
			assert.ErrorIs(t, next(ctx), errors.Busy)
			took.add(time.Since(start))
			return nil
		})
		s.client.InterceptOutgoing(func(ctx context.Context, _ *rpc3.CallInfo, next func(context.Context) error) error {
			for range 5 {
				assert.Error(t, next(ctx))
			}
			return nil
		})
		got, err := streamOf(t, s.toServer, "Slow")
		assert.Equal(t, upTo(2), got, "it is sent again only until a handler starts")
		assert.ErrorContains(t, err, "cut short", "neither end can swallow the failure")
		assert.Equal(t, 1, runs.len())
		assert.Equal(t, []time.Duration{time.Minute}, took.all())
	})
}

func TestAClosedConnectionFailsBothEndsOfAStream(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		var ends tape[error]
		s.server.MustRegister("Echo", func(in numbers) numbers {
			return func(yield func(int, error) bool) {
				for n, err := range in {
					if err != nil {
						ends.add(err)
					}
					yield(n, nil)
				}
			}
		})
		one := make(chan int, 1)
		one <- 1
		var errs []error
		for _, err := range rpc3.Stream[int](t.Context(), s.toServer, "Echo", rpc3.FromChan(t.Context(), one)) {
			errs = append(errs, err)
			assert.NoError(t, s.Clients[0].ServerConn.Close())
		}
		require.Len(t, errs, 2)
		assert.ErrorIs(t, errs[1], peer.ErrClosed)
		assert.NotErrorIs(t, errs[1], rpc3.ErrNotRun)
		ends.await(s, 1)
	})
}
