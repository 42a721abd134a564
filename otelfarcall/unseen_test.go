package otelfarcall_test

import (
	"context"
	"fmt"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/otelfarcall"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

func TestCallsThatReachNoHandlerAndRefusalsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		c.Server.RPC.MustRegister("Aim", func() {}, rpc3.Limit(rpc3.RateLimit{PerSecond: 1, Burst: 5}))
		server, client := record(t, c.Server.RPC, otelfarcall.Config{}), c.Clients[0]
		for i := range 20 {
			require.NoError(t, client.RPC.All().Reliability(peer.Unreliable).Call("Aim"))
			require.NoError(t, client.RPC.Call(fmt.Sprint("Typo", i)))
		}
		_, err := room.Join(t.Context(), client.Conn, rpc3.New(rpc3.Config{}), room.Query{Kind: "race"})
		require.Error(t, err)
		time.Sleep(time.Second)

		assert.Equal(t, map[string]float64{
			"one_way Aim OK farcall": 5, "busy one_way Aim 11 farcall": 15, "function_not_registered one_way _OTHER 3 farcall": 20,
		}, server.series("rpc.server.call.duration"))
		assert.Equal(t, map[string]float64{"not_accepting room": 1}, server.series("farcall.connection.refused"))
	})
}

func TestARequestThatIsAnsweredTooLateHasFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		c.Server.RPC.MustRegister("Slow", func() { time.Sleep(time.Second) })
		server := record(t, c.Server.RPC, otelfarcall.Config{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		require.ErrorIs(t, invoke(ctx, c.Clients[0].RPC, "Slow"), context.DeadlineExceeded)
		time.Sleep(time.Second)

		assert.Equal(t, map[string]float64{"deadline_exceeded request Slow 12 farcall": 1}, server.series("rpc.server.call.duration"))
		assert.Contains(t, server.span("Slow").Status().Description, "after its caller's deadline")
	})
}

func TestASilentConnectionIsCountedAndHasNoRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		server := record(t, c.Server.RPC, otelfarcall.Config{})
		time.Sleep(time.Second)
		assert.Equal(t, map[string]float64{"udp": 1}, server.series("farcall.carrier.open"))
		assert.Equal(t, map[string]float64{"udp": 1}, server.series("farcall.carrier.opened"))
		assert.Positive(t, server.series("farcall.carrier.rtt")["udp 50"])
		assert.Equal(t, server.series("farcall.connection.io")["receive"], server.series("farcall.carrier.io")["udp receive"])

		c.Network.SetPath(c.Clients[0].Host(), c.Server.Host(), netsim.Link{Loss: 1})
		time.Sleep(3 * time.Second)
		assert.Equal(t, map[string]float64{"": 1}, server.series("farcall.connection.silent"))
		assert.Empty(t, server.series("farcall.connection.rtt"))
		assert.Empty(t, server.series("farcall.connection.loss"))
	})
}

func TestStreamsAreCountedWhileOpenAndAfterwards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		c.Server.RPC.MustRegister("Blocks", func(n int) iter.Seq2[[]byte, error] {
			return func(yield func([]byte, error) bool) {
				for n > 0 && yield(make([]byte, 1000), nil) {
					n--
				}
			}
		})
		server, to := record(t, c.Server.RPC, otelfarcall.Config{}), c.Clients[0].RPC.All()
		for _, err := range rpc3.Stream[[]byte](t.Context(), to, "Blocks", 7) {
			require.NoError(t, err)
		}
		for _, err := range rpc3.Stream[[]byte](t.Context(), to, "Typo") {
			require.Error(t, err)
		}
		time.Sleep(time.Second)
		const key = "transmit Blocks"
		assert.EqualValues(t, 7, server.series("farcall.stream.items")[key])
		assert.InDelta(t, 7000, server.series("farcall.stream.io")[key], 100)
		assert.NotContains(t, server.series("farcall.stream.items"), "transmit Typo")

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for _, err := range rpc3.Stream[[]byte](ctx, to, "Blocks", 1_000_000) {
			require.NoError(t, err)
			time.Sleep(3 * time.Second)
			assert.EqualValues(t, 1, server.series("farcall.stream.open")[key])
			assert.EqualValues(t, 1, server.series("farcall.stream.blocked")[key])
			assert.Positive(t, server.series("farcall.stream.buffered")[key])
			break
		}
		time.Sleep(time.Second)
		assert.Zero(t, server.series("farcall.stream.open")[key])
		assert.Zero(t, server.series("farcall.stream.buffered")[key])
		assert.Greater(t, server.series("farcall.stream.items")[key], 7.0)
	})
}
