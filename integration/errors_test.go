package integration_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

const outOfStock = errors.FirstApplicationCode + 1

func TestEachCodeReachesTheCaller(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		add(t, s.server, &Entity{}, 1)
		require.NoError(t, s.server.RegisterMethod("Heal", (*Entity).Heal))
		s.server.MustRegister("Byte", func(string, uint8) {})
		s.server.MustRegister("Gone", func() {})
		require.True(t, s.server.Unregister("Gone"))
		s.server.MustRegister("Fail", func() error { return errors.New("disk full") })
		s.server.MustRegister("Panic", func() { panic("a secret") })
		s.server.MustRegister("Buy", func() (int, error) { return 0, fmt.Errorf("no swords: %w", outOfStock) })
		require.NoError(t, s.client.RegisterMethod("Heal", (*Entity).Heal))
		heard := map[bool]*tape[error]{false: errorsOf(s.client), true: errorsOf(s.server)}

		for _, c := range []struct {
			to      rpc3.Target
			name    string
			args    []any
			code    errors.Code
			message string // a pattern
		}{
			{s.toClient.OnID(1), "Heal", []any{1}, errors.NetworkIDManagerUnavailable, "^$"},
			{s.toServer.OnID(2), "Heal", []any{1}, errors.ObjectDoesNotExist, "ID 2"},
			{s.toServer, "Never", nil, errors.FunctionNotRegistered, "^$"},
			{s.toServer, "Gone", nil, errors.FunctionNoLongerRegistered, "^$"},
			{s.toServer, "Heal", []any{1}, errors.MethodCalledAsFunction, "^$"},
			{s.toServer.OnID(1), "Fail", nil, errors.FunctionCalledAsMethod, "^$"},
			{s.toServer, "Byte", []any{""}, errors.BadArguments, `expected 2 \(string, uint8\), got 1`},
			{s.toServer, "Byte", []any{"", 300}, errors.BadArguments, "argument 2.*uint8.*300"},
			{s.toServer, "Byte", []any{"", 1.5}, errors.BadArguments, "argument 2.*uint8.*1.5"},
			{s.toServer, "Byte", []any{nil, 1}, errors.BadArguments, "argument 1.*string.*nil"},
			{s.toServer, "Fail", nil, errors.HandlerFailed, "^disk full$"},
			{s.toServer, "Panic", nil, errors.HandlerPanicked, "^$"},
			{s.toServer, "Buy", nil, outOfStock, "^no swords$"},
		} {
			oneWay := heard[c.code == errors.NetworkIDManagerUnavailable]
			before := oneWay.len()
			require.NoError(t, c.to.Call(c.name, c.args...))
			for _, err := range []error{request(t.Context(), c.to, c.name, c.args...), oneWay.await(s, before+1)[before]} {
				assert.Regexp(t, c.message, assertRemote(t, err, c.code, c.name))
			}
		}
		require.Equal(t, 2, s.log.len(), "only the panics")
		assert.Regexp(t, "a secret.*errors_test.go", s.log.String())
	})
}

func TestAHandlersErrorKeepsItsText(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		for i, c := range []struct {
			err  error
			code errors.Code
			text string
		}{
			{fmt.Errorf("query orders: %w", context.DeadlineExceeded), errors.DeadlineExceeded, "query orders: context deadline exceeded"},
			{context.DeadlineExceeded, errors.DeadlineExceeded, ""},
			{fmt.Errorf("query orders: %w", context.Canceled), errors.HandlerFailed, "query orders: context canceled"},
			{fmt.Errorf("shop 7: %w", &errors.Remote{Code: outOfStock, Message: "no swords"}), outOfStock, "shop 7: no swords"},
			{fmt.Errorf("shop 7: %w", &errors.Remote{Code: outOfStock}), outOfStock, "shop 7"},
			{errors.New(strings.Repeat("x", 800)), errors.HandlerFailed, strings.Repeat("x", 800)},
			{errors.New(strings.Repeat("x", 801)), errors.HandlerFailed, strings.Repeat("x", 797) + "…"},
		} {
			name := fmt.Sprint("Fail", i)
			s.server.MustRegister(name, func() error { return c.err })
			assert.Equal(t, c.text, assertRemote(t, request(t.Context(), s.toServer, name), c.code, name))
		}
	})
}

func TestACloseReasonThatIsCutShortShowsIt(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		require.NoError(t, s.Clients[0].Conn.CloseWithReason(strings.Repeat("x", 1001)))
		var closed *peer.CloseError
		require.ErrorAs(t, s.ended(s.Clients[0].ServerConn), &closed)
		assert.Equal(t, strings.Repeat("x", 997)+"…", closed.Reason)
	})
}

func TestAnErrorWithNoListenerIsLogged(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		s.server.MustRegister("Fail", func() error { return errors.New("one\nline") })
		require.NoError(t, s.toServer.Call("Fail"))
		assert.Regexp(t, `^[^\n]*call Fail: handler failed[^\n]*line[^\n]*\n$`, s.log.await(s, 1)[0])
	})
}

func TestAResultThatCannotTravelOrDoesNotFitIsBadResult(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.cfg.Client.Peer.MaxMessageSize = 4 << 10
		s.connect(1)
		s.server.MustRegister("Chan", func() any { return make(chan int) })
		s.server.MustRegister("Bytes", func(n int) []byte { return make([]byte, n) })
		assertRemote(t, request(t.Context(), s.toServer, "Chan"), errors.BadResult, "Chan")
		assertRemote(t, request(t.Context(), s.toServer, "Bytes", 5<<10), errors.BadResult, "Bytes")
		_, err := rpc3.Invoke[int](t.Context(), s.toServer, "Bytes", 1)
		assertRemote(t, err, errors.BadResult, "Bytes")
	})
}

func TestAResultMayTakeAllOfMaxSize(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		const limit, stringHead = 1000, 3
		s.cfg.Server.RPC.Limits.MaxSize, s.cfg.Client.RPC.Limits.MaxSize = limit, limit
		s.connect(1)
		s.server.MustRegister("Repeat", strings.Repeat)
		assert.Len(t, invoke[string](t, s.toServer, "Repeat", "x", limit-stringHead), limit-stringHead)
		assertRemote(t, request(t.Context(), s.toServer, "Repeat", "x", limit-stringHead+1), errors.BadResult, "Repeat")
	})
}

func TestAnInnerCallsFailureIsNotTakenForTheOuterOnes(t *testing.T) {
	withThreads(t, func(t *testing.T, s *scene) {
		s.connect(1)
		s.client.MustRegister("Buy", func() error { return outOfStock })
		s.server.MustRegister("Relay", func(ctx context.Context, name string) error { return request(ctx, s.toClient, name) })
		failure := assertRemote(t, request(t.Context(), s.toServer, "Relay", "Missing"), errors.HandlerFailed, "Relay")
		assert.Equal(t, "call Missing: function not registered", failure)
		assertRemote(t, request(t.Context(), s.toServer, "Relay", "Buy"), outOfStock, "Relay")
	})
}

func TestPanicsInListenersAndCallbacksAreLogged(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		s.client.OnError(func(*peer.Conn, error) { panic("listener") })
		heard := errorsOf(s.client)
		require.NoError(t, s.toServer.Receipt(func(*peer.Conn, bool) { panic("receipt") }).Call("Missing"))
		require.NoError(t, rpc3.InvokeAsync(t.Context(), s.toServer, "Missing", func(int, error) { panic("callback") }))
		s.log.await(s, 3)
		heard.await(s, 1)
		for _, what := range []string{"listener", "receipt", "callback"} {
			assert.Contains(t, s.log.String(), "panic="+what)
		}
	})
}

// testing.T.FailNow does this, so a failed assertion in a handler does.
func TestUserCodeThatEndsItsGoroutineStopsNothingElse(t *testing.T) {
	withThreads(t, func(t *testing.T, s *scene) {
		s.connect(1)
		s.server.MustRegister("Exit", runtime.Goexit)
		heard := errorsOf(s.client)
		s.client.OnError(func(*peer.Conn, error) { runtime.Goexit() })
		for range 2 {
			require.NoError(t, s.toServer.Call("Exit"))
			assertRemote(t, request(t.Context(), s.toServer, "Exit"), errors.HandlerPanicked, "Exit")
		}
		assert.Equal(t, 2, countOf(heard.await(s, 2), errors.HandlerPanicked))
		assertRemote(t, request(t.Context(), s.server.Local(), "Exit"), errors.HandlerPanicked, "Exit")
		assert.Contains(t, s.log.String(), "runtime.Goexit")

		s.server.OnConnect(func(*peer.Conn) { runtime.Goexit() })
		second, err := s.Clients[0].Peer.Redial(t.Context(), s.Server.Peer.DialAddr())
		require.NoError(t, err)
		second = s.enter(second, s.client)
		s.sync(s.client.To(second))

		s.client.InterceptOutgoing(func(context.Context, *rpc3.CallInfo, func(context.Context) error) error {
			runtime.Goexit()
			return nil
		})
		assert.ErrorContains(t, rpc3.InvokeAsync(t.Context(), s.toServer, "Exit", func(int, error) {}), "interceptor")
	})
}

func TestAFailureIsLoggedWhereItHappenedIfItsCallerHasGone(t *testing.T) {
	in(t, []setting{polled}, func(t *testing.T, s *scene) {
		s.connectStill(1)
		require.NoError(t, s.toServer.Call("Missing"))
		require.NoError(t, s.Clients[0].Conn.Close())
		require.ErrorIs(t, s.ended(s.Clients[0].ServerConn), peer.ErrClosedByRemote)
		s.server.Poll()
		assert.Contains(t, s.log.String(), "call Missing: function not registered")
	})
}

// Replies and calls are encoded in the same pooled buffers. A request that fails,
// or whose reply has headers, takes another path than most, and must leave its buffer whole.
func TestAnyNumberOfUnusualAnswersLeaveCallsWorking(t *testing.T) {
	for name, handler := range map[string]func(*rpc3.Caller) error{
		"failures":      func(*rpc3.Caller) error { return outOfStock },
		"reply headers": func(c *rpc3.Caller) error { return c.SetReplyHeader("stock", "low") },
	} {
		t.Run(name, func(t *testing.T) {
			once(t, func(t *testing.T, s *scene) {
				s.connect(1)
				s.server.MustRegister("Buy", handler)
				s.client.MustRegister("Add", func(a, b int) int { return a + b })
				for range 1000 {
					if err := request(t.Context(), s.toServer, "Buy"); err != nil {
						require.ErrorIs(t, err, outOfStock)
					}
				}
				assert.Equal(t, 3, invoke[int](t, s.toClient, "Add", 1, 2))
			})
		})
	}
}
