package integration_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func TestErrNotRunMatchesExactlyTheFailuresBeforeAHandlerStarts(t *testing.T) {
	for _, intercepted := range []bool{false, true} {
		once(t, func(t *testing.T, s *scene) {
			s.connect(1)
			if intercepted {
				pass := func(ctx context.Context, _ *rpc3.CallInfo, next func(context.Context) error) error { return next(ctx) }
				s.server.InterceptIncoming(pass)
				s.client.InterceptOutgoing(pass)
			}
			s.server.MustRegister("Int", func(int) {})
			s.server.MustRegister("Guarded", func() {}, rpc3.Guard(func(*rpc3.Caller) error { return errors.Busy }))
			s.server.MustRegister("Busy", func() error { return errors.Busy })
			s.server.MustRegister("Claim", func() error { return request(t.Context(), s.server.Local(), "Missing") })
			s.server.MustRegister("Sentinel", func() error { return rpc3.ErrNotRun })
			s.server.MustRegister("Panic", func() { panic("oh") })
			s.server.MustRegister("Result", func() any { return make(chan int) })
			s.server.MustRegister("Charge", func(ctx context.Context) error { return request(ctx, s.toClient, "Charge") })
			s.client.MustRegister("Charge", func() {}, rpc3.Guard(func(*rpc3.Caller) error { return errors.Busy }))
			for name, notRun := range map[string]bool{
				"Missing": true, "Int": true, "Guarded": true,
				"Busy": false, "Claim": false, "Sentinel": false, "Panic": false, "Result": false, "Charge": false,
			} {
				err := request(t.Context(), s.toServer, name)
				require.IsType(t, new(errors.Remote), err) //nolint:testifylint // a program may rely on it not being wrapped
				assert.Equal(t, notRun, errors.Is(err, rpc3.ErrNotRun), "%v", err)
				if name != "Guarded" {
					err = request(t.Context(), s.server.Local(), name)
					assert.Equal(t, notRun, errors.Is(err, rpc3.ErrNotRun), "local %v", err)
				}
			}
		})
	}
}

func TestARefusalIsABareRemoteThatEqualsItsLiteral(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		s.server.MustRegister("Guarded", func() {}, rpc3.Guard(func(*rpc3.Caller) error { return errors.WithDetail(errors.Busy, 7) }))
		err := request(t.Context(), s.toServer, "Guarded")
		assert.Equal(t, &errors.Remote{Code: errors.Busy, Function: "Guarded"}, err)
		assert.ErrorIs(t, err, rpc3.ErrNotRun)
		detail, _ := errors.Detail[int](err)
		assert.Equal(t, 7, detail)
	})
}

func TestADetailOutlastsAnEarlierAttemptThatRan(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		ran := false
		s.server.MustRegister("Once", func() { ran = true }, rpc3.Guard(func(*rpc3.Caller) error {
			if ran {
				return errors.WithDetail(errors.Forbidden, 7)
			}
			return nil
		}))
		s.client.InterceptOutgoing(func(ctx context.Context, _ *rpc3.CallInfo, next func(context.Context) error) error {
			assert.NoError(t, next(ctx))
			return fmt.Errorf("again: %w", next(ctx))
		})
		err := request(t.Context(), s.toServer, "Once")
		assert.NotErrorIs(t, err, rpc3.ErrNotRun)
		detail, _ := errors.Detail[int](err)
		assert.Equal(t, 7, detail)
	})
}

func TestACallThatNeverLeftDidNotRun(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(2)
		s.server.MustRegister("Slow", func(context.Context) { <-t.Context().Done() })
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		assert.ErrorIs(t, request(ended, s.toServer, "Slow"), rpc3.ErrNotRun)
		assert.ErrorIs(t, request(t.Context(), s.toServer, "Slow", make(chan int)), rpc3.ErrNotRun)
		assert.ErrorIs(t, request(t.Context(), s.client.To(), "Slow"), rpc3.ErrNotRun)

		brief, cancel := context.WithTimeout(t.Context(), 10*delay)
		defer cancel()
		assert.NotErrorIs(t, request(brief, s.toServer, "Slow"), rpc3.ErrNotRun)

		gone := s.Clients[1].ServerConn
		require.NoError(t, gone.Close())
		for _, err := range []error{request(t.Context(), s.server.To(gone), "F"), s.server.To(gone).Call("F")} {
			assert.ErrorIs(t, err, peer.ErrClosed)
			assert.ErrorIs(t, err, rpc3.ErrNotRun)
		}
		partly := s.server.To(gone, s.Clients[0].ServerConn).Call("F")
		assert.ErrorIs(t, partly, peer.ErrClosed)
		assert.NotErrorIs(t, partly, rpc3.ErrNotRun)
	})
}

func TestRequestsStillQueuedWhenTheConnectionIsLostDidNotRun(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		s.Network.SetLink(netsim.Link{Loss: 1})
		const count = 1000
		outcomes := requestMany(t, count, s.toServer, "F", make([]byte, 1000)).await(s, count)
		assert.Equal(t, count, countOf(outcomes, peer.ErrTimeout))
		assert.Greater(t, countOf(outcomes, rpc3.ErrNotRun), count/2)
		assert.Less(t, countOf(outcomes, rpc3.ErrNotRun), count, "the first had left")
	})
}

func TestInterceptorsCannotMakeErrNotRunWrong(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		s.server.MustRegister("Once", func() error { s.server.Unregister("Once"); return errors.Busy })
		late := record[int](s.server, "Late")
		s.server.InterceptIncoming(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
			if call.Name != "Late" {
				return next(ctx)
			}
			time.AfterFunc(delay, func() { assert.Error(t, next(ctx)) })
			return errors.Busy
		})
		s.client.InterceptOutgoing(func(ctx context.Context, _ *rpc3.CallInfo, next func(context.Context) error) error {
			assert.Error(t, next(ctx))
			return fmt.Errorf("again: %w", next(ctx))
		})
		err := request(t.Context(), s.toServer, "Once")
		assertRemote(t, err, errors.FunctionNoLongerRegistered, "Once")
		assert.NotErrorIs(t, err, rpc3.ErrNotRun, "the first attempt ran")
		assert.ErrorIs(t, request(t.Context(), s.toServer, "Late", 1), rpc3.ErrNotRun)
		assert.Empty(t, late.all())
	})
}

func TestRequestsThatAShutdownNeverStartedDidNotRun(t *testing.T) {
	withThreads(t, func(t *testing.T, s *scene) {
		s.connect(1)
		wait, _ := s.gate()
		var blocked tape[bool]
		s.server.MustRegister("Block", func() { blocked.add(true); wait() })
		ran := record[[]byte](s.server, "Work")
		require.NoError(t, s.toServer.Call("Block"))
		blocked.await(s, 1)
		const count = 300 // more than the channel has credit for
		outcomes := requestMany(t, count, s.toServer, "Work", make([]byte, 1000))
		s.sync(s.toServer.Channel(1))
		s.shutDown()
		assert.Equal(t, count, countOf(outcomes.await(s, count), rpc3.ErrNotRun))
		assert.Empty(t, ran.all())
	})
}

func TestAShutdownThatGivesUpSaysWhichRequestsHadNotStarted(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.cfg.Server.RPC.MaxRequests = 1
		s.connect(1)
		wait, _ := s.gate()
		var started tape[bool]
		s.server.MustRegister("Stuck", func() { started.add(true); wait() })
		running, waiting := requestMany(t, 1, s.toServer, "Stuck"), requestMany(t, 1, s.toServer, "Stuck")
		s.server.MustRegister("Block", func(ctx context.Context) { <-ctx.Done() })
		require.NoError(t, s.toServer.Channel(1).Call("Block"))
		behind := requestMany(t, 1, s.toServer.Channel(1), "Stuck")
		started.await(s, 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.Error(t, s.Server.Peer.Shutdown(ctx))
		assert.NotErrorIs(t, running.await(s, 1)[0], rpc3.ErrNotRun)
		assert.ErrorIs(t, waiting.await(s, 1)[0], rpc3.ErrNotRun)
		assert.ErrorIs(t, behind.await(s, 1)[0], rpc3.ErrNotRun)
	})
}

func TestAServerThatShutsDownTellsItsClientsAtOnce(t *testing.T) {
	skipInRoom(t)
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.connect(1)
		var heard tape[time.Time]
		s.client.OnDraining(func(conn *peer.Conn) {
			assert.Same(t, s.Clients[0].Conn, conn)
			heard.add(time.Now())
		})
		var started tape[bool]
		s.server.MustRegister("Slow", func() { started.add(true); time.Sleep(settle) })
		requestMany(t, 1, s.toServer, "Slow")
		started.await(s, 1)
		start := time.Now()
		s.shutDown()
		require.Len(t, heard.all(), 1)
		assert.Less(t, heard.all()[0].Sub(start), 2*delay)
	})
}

func TestShutdownRefusesAnUnrelatedNestedRequestWhileAHandlerWaits(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		var started tape[bool]
		s.server.MustRegister("Nop", func() {})
		s.server.MustRegister("Outer", func(ctx context.Context) error { return request(ctx, s.toClient, "Inner") })
		s.client.MustRegister("Inner", func(ctx context.Context) error {
			started.add(true)
			time.Sleep(settle)
			return request(ctx, s.toServer, "Nop")
		})
		var unrelated tape[error]
		s.client.MustRegister("Later", func(ctx context.Context) {
			time.Sleep(time.Second)
			unrelated.add(request(ctx, s.toServer, "Nop"))
		})
		outer := requestMany(t, 1, s.toServer, "Outer")
		require.NoError(t, s.toClient.Call("Later"))
		started.await(s, 1)
		s.shutDown()
		assert.NoError(t, outer.await(s, 1)[0])
		assert.Equal(t, "shutting down", assertRemote(t, unrelated.await(s, 1)[0], errors.Busy, "Nop"))
		assert.ErrorIs(t, unrelated.all()[0], rpc3.ErrNotRun)
	})
}
