package inspect

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// watched runs a test in virtual time, with a server whose calls are being counted, and its one client.
func watched(t *testing.T, test func(t *testing.T, server, client *rpc3.RPC, row func(key string) *functionRow)) {
	synctest.Test(t, func(t *testing.T) {
		c := farcalltest.New(t, 1, farcalltest.Config{Link: netsim.Link{Delay: 20 * time.Millisecond}, Server: quiet, Client: quiet})
		h := Handler(c.Server.RPC, nil)
		get(h, "view=calls")
		test(t, c.Server.RPC, c.Clients[0].RPC, func(key string) *functionRow {
			time.Sleep(sampleEvery)
			return decode[callsView](t, get(h, "view=calls&function="+key)).Selected
		})
	})
}

// invokeMany makes requests all at once, and returns how many failed.
func invokeMany(ctx context.Context, from *rpc3.RPC, name string, n int) uint64 {
	var failed atomic.Uint64
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			if _, err := rpc3.Invoke[struct{}](ctx, from.All(), name); err != nil {
				failed.Add(1)
			}
		})
	}
	wg.Wait()
	return failed.Load()
}

func TestRequestsThatARateLimitHoldsTooLongAreErrors(t *testing.T) {
	for want, cancelAfter := range map[string]time.Duration{"deadline": time.Hour, "canceled": 100 * time.Millisecond} {
		watched(t, func(t *testing.T, server, client *rpc3.RPC, row func(string) *functionRow) {
			server.MustRegister("Buy", func() {}, rpc3.Limit(rpc3.RateLimit{PerSecond: 1, Burst: 5}))
			ctx, cancel := context.WithTimeout(t.Context(), 800*time.Millisecond)
			defer time.AfterFunc(cancelAfter, cancel).Stop()
			defer cancel()
			require.EqualValues(t, 195, invokeMany(ctx, client, "Buy", 200))

			buy := row("Buy+in")
			assert.Equal(t, []uint64{200, 195, 195}, []uint64{buy.Calls, buy.Errors, buy.NotRun})
			assert.Regexp(t, want+".*rate limit", buy.LastError)
		})
	}
}

func TestUnreliableCallsThatARateLimitDropsAreErrors(t *testing.T) {
	watched(t, func(t *testing.T, server, client *rpc3.RPC, row func(string) *functionRow) {
		server.MustRegister("Aim", func() {}, rpc3.Limit(rpc3.RateLimit{PerSecond: 1, Burst: 5}))
		for range 20 {
			require.NoError(t, client.All().Reliability(peer.Unreliable).Call("Aim"))
		}
		aim := row("Aim+in")
		assert.Equal(t, []uint64{20, 15}, []uint64{aim.Calls, aim.Errors})
	})
}

func TestUnknownNamesAreErrorsAndCrowdOutNoOthers(t *testing.T) {
	watched(t, func(t *testing.T, server, client *rpc3.RPC, row func(string) *functionRow) {
		server.MustRegister("Real", func() {})
		for i := range maxFunctions + 10 {
			require.NoError(t, client.Call(fmt.Sprint("Typo", i)))
		}
		require.NoError(t, client.Call("Real"))

		typo := row("Typo0+in")
		assert.Contains(t, typo.LastError, "not registered")
		assert.False(t, typo.Median.known(), "it has no latency, rather than one of 0")
		assert.EqualValues(t, maxFunctions+10-maxUnknown, row("(other+unknown+names)+in").Errors)
		assert.EqualValues(t, 1, row("Real+in").Calls)
	})
}

func TestFailuresOutsideTheHandlerAreErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := farcalltest.New(t, 1, farcalltest.Config{Server: quiet, Client: quiet})
		server, client := c.Server.RPC, c.Clients[0].RPC
		server.MustRegister("Secret", func() {})
		server.MustRegister("Slow", func() { time.Sleep(time.Second) })
		server.InterceptIncoming(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
			if call.Name == "Secret" {
				return errors.New("log in first")
			}
			return next(ctx)
		})
		h := Handler(server, nil)
		get(h, "view=calls")

		ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		require.EqualValues(t, 2, invokeMany(ctx, client, "Secret", 1)+invokeMany(ctx, client, "Slow", 1))
		require.NoError(t, server.Call("Missing"))
		time.Sleep(2 * time.Second)

		rows := decode[callsView](t, get(h, "view=calls")).Rows
		require.Len(t, rows, 3)
		for i, want := range []string{"not registered", "log in first", "after its caller's deadline"} {
			assert.Equal(t, []uint64{1, 1}, []uint64{rows[i].Calls, rows[i].Errors}, rows[i].Key)
			assert.Contains(t, rows[i].LastError, want)
		}
	})
}

func TestAClientsLeavingIsNoError(t *testing.T) {
	simulate(t, []string{"ada", "bob"}, func(t *testing.T, r *rig) {
		ask[callsView](r, "view=calls")
		var met int
		r.Cluster.Server.RPC.InterceptOutgoing(func(ctx context.Context, _ *rpc3.CallInfo, next func(context.Context) error) error {
			err := next(ctx)
			if err != nil {
				met++
			}
			return err
		})
		r.Simulate = func() { // the connection ends between Poll and Tick
			r.spawn(&crate{})
			r.Leave(0)
			time.Sleep(50 * time.Millisecond)
		}
		r.Run(time.Second)
		require.Positive(t, met, "calls that met the closed connection")
		rows := ask[callsView](r, "view=calls").Rows
		require.NotEmpty(t, rows)
		for _, row := range rows {
			assert.Zero(t, row.Errors, "%s: %s", row.Key, row.LastError)
		}
	})
}
