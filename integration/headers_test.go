package integration_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func TestATargetsHeadersReachTheHandler(t *testing.T) {
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.connect(1)
		var seen tape[string]
		s.server.MustRegister("See", func(c *rpc3.Caller) { seen.add(c.Header("a") + c.Header("b")) })
		base := s.toServer.Header("a", "1")
		one, other := base.Header("b", "2"), base.Header("b", "3").Header("a", "4")
		for _, to := range []rpc3.Target{base, one, other, s.toServer} {
			require.NoError(t, request(t.Context(), to, "See"))
			require.NoError(t, to.Reliability(peer.UnreliableSequenced).Call("See"))
		}
		s.client.InterceptOutgoing(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
			call.SetHeader("b", call.Header("a"))
			return next(ctx)
		})
		require.NoError(t, request(t.Context(), base, "See"))
		assert.Equal(t, []string{"1", "1", "12", "12", "43", "43", "", "", "11"}, seen.all())

		err := base.Header("big", strings.Repeat("x", 4096)).Call("See")
		assert.ErrorContains(t, err, "the limit is 4096")
		assert.ErrorIs(t, err, rpc3.ErrNotRun)
	})
}

func TestAReplysHeadersReachTheCaller(t *testing.T) {
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.connect(1)
		var kept tape[*rpc3.Caller]
		s.server.MustRegister("Tag", func(c *rpc3.Caller, fail bool) (int, error) {
			kept.add(c)
			assert.ErrorContains(t, c.SetReplyHeader("big", strings.Repeat("x", 4096)), "the limit is 4096")
			assert.NoError(t, c.SetReplyHeader("failed", fmt.Sprint(fail)))
			if fail {
				return 0, outOfStock
			}
			return 7, nil
		}, rpc3.Guard(func(c *rpc3.Caller) error { return c.SetReplyHeader("by", "guard") }))

		var reply rpc3.ReplyHeaders
		result, err := rpc3.Invoke[int](reply.Capture(t.Context()), s.toServer, "Tag", false)
		require.NoError(t, err)
		assert.Equal(t, 7, result)
		assert.Equal(t, map[string]string{"by": "guard", "failed": "false"}, maps.Collect(reply.All()))
		assert.ErrorContains(t, kept.all()[0].SetReplyHeader("late", "x"), "has been answered")

		s.server.InterceptIncoming(func(ctx context.Context, _ *rpc3.CallInfo, next func(context.Context) error) error { return next(ctx) })
		var seen tape[string]
		require.NoError(t, rpc3.InvokeAsync(reply.Capture(t.Context()), s.toServer, "Tag", func(_ int, err error) {
			assert.ErrorIs(t, err, outOfStock)
			seen.add(reply.Get("failed"))
		}, true))
		assert.Equal(t, []string{"true"}, seen.await(s, 1))

		require.Error(t, request(reply.Capture(t.Context()), s.toServer, "Missing"))
		assert.Empty(t, reply.Get("failed"))
	})
}

type Shortage struct {
	Item string
	Left int
}

type Left int

func TestAnErrorsDetailsReachTheCaller(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		want := Shortage{"sword", 2}
		failure := errors.WithDetail(fmt.Errorf("shop: %w", errors.WithDetail(outOfStock, &want)), time.Minute)
		s.server.MustRegister("Buy", func() error { return failure })
		s.server.MustRegister("Guarded", func() {}, rpc3.Guard(func(*rpc3.Caller) error { return failure }))
		s.client.MustRegister("Buy", func() error { return failure })
		s.server.MustRegister("Relay", func(ctx context.Context) error { return request(ctx, s.toClient, "Buy") })
		heard := errorsOf(s.client)
		require.NoError(t, s.toServer.Call("Buy"))

		for _, err := range []error{
			failure, heard.await(s, 1)[0], request(t.Context(), s.server.Local(), "Buy"),
			request(t.Context(), s.toServer, "Buy"), request(t.Context(), s.toServer, "Guarded"), request(t.Context(), s.toServer, "Relay"),
		} {
			assert.ErrorIs(t, err, outOfStock)
			value, _ := errors.Detail[Shortage](err)
			pointer, _ := errors.Detail[*Shortage](err)
			wait, _ := errors.Detail[time.Duration](err)
			assert.Equal(t, []any{want, &want, time.Minute}, []any{value, pointer, wait}, "%v", err)
			_, found := errors.Detail[Left](err)
			assert.False(t, found, "a Duration would fit it, but has another name")
		}
	})
}

func TestADetailThatCannotTravelIsLoggedAndTheErrorStillArrives(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		s.server.MustRegister("Buy", func() error {
			return errors.WithDetail(errors.WithDetail(errors.WithDetail(outOfStock, Left(2)), make(chan int)), make([]byte, 5000))
		})
		err := request(t.Context(), s.toServer, "Buy")
		assertRemote(t, err, outOfStock, "Buy")
		left, _ := errors.Detail[Left](err)
		assert.Equal(t, Left(2), left)
		assert.Regexp(t, "(?s)the limit is 4096.*chan int", s.log.String())
	})
}

func TestOutcomesHaveTheDocumentedBytes(t *testing.T) {
	skipInRoom(t)
	once(t, func(t *testing.T, s *scene) {
		s.connect(0)
		s.server.MustRegister("Tag", func(c *rpc3.Caller) error { return c.SetReplyHeader("k", "v") })
		s.server.MustRegister("Buy", func() error { return errors.WithDetail(&errors.Remote{Code: 256, Message: "no"}, Left(2)) })
		raw := s.addRawClient()
		for _, row := range vectorsIn(t, "../docs/wire-calls.md", "Outcomes in version 2") {
			switch row[0] {
			case "it begins to shut down":
				go s.shutDown()
			case "the grace ends":
				time.Sleep(time.Second)
			}
			for _, m := range messagesIn(t, row[1]) {
				require.NoError(t, raw.Send(m.Data, peer.Delivery{Control: m.Control}))
			}
			raw.expect(t, row[0], row[2])
		}
	})
}
