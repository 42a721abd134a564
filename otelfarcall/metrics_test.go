package otelfarcall_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/otelfarcall"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

type values = map[string]float64

func TestBothEndsCountCallsByFunctionAndOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		rpc := c.Clients[0].RPC
		server, client := record(t, c.Server.RPC, otelfarcall.Config{}), record(t, rpc, otelfarcall.Config{})
		c.Server.RPC.MustRegister("Fail", func() error { return errors.New("no") })
		c.Server.RPC.MustRegister("Crash", func() { panic("oh") })
		c.Server.RPC.MustRegister("Locked", func() {}, rpc3.Guard(func(*rpc3.Caller) error { return errors.New("no") }))

		require.NoError(t, rpc.Call("Add", 1, 2))
		require.NoError(t, invoke(t.Context(), rpc, "Add", 1, 2))
		require.NoError(t, invoke(t.Context(), rpc, "Add", 1, 2))
		for _, name := range []string{"Add", "Fail", "Crash", "Locked"} {
			require.Error(t, invoke(t.Context(), rpc, name))
		}
		assert.Equal(t, values{
			"one_way Add OK farcall": 1, "request Add OK farcall": 2, "bad_arguments request Add 7 farcall": 1,
			"handler_failed request Fail 9 farcall": 1, "handler_panicked request Crash 10 farcall": 1, "forbidden request Locked 8 farcall": 1,
		}, server.series("rpc.server.call.duration"))
		assert.Equal(t, values{
			"one_way Add farcall": 1, "request Add OK farcall": 2, "bad_arguments request Add 7 farcall": 1,
			"handler_failed request Fail 9 farcall": 1, "handler_panicked request Crash 10 farcall": 1, "forbidden request Locked 8 farcall": 1,
		}, client.seriesTo(c.Server, "rpc.client.call.duration"))
		assert.Equal(t, 3.0, server.series("farcall.server.arguments")["one_way Add farcall"])
		assert.Equal(t, 7.0, client.series("farcall.client.arguments")["request Add farcall"])
	})
}

func TestACallersDurationIncludesTheRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		server, client := record(t, c.Server.RPC, otelfarcall.Config{}), record(t, c.Clients[0].RPC, otelfarcall.Config{})
		c.Server.RPC.MustRegister("Sleep", time.Sleep)
		require.NoError(t, invoke(t.Context(), c.Clients[0].RPC, "Sleep", time.Second))

		seconds := func(data metricdata.Aggregation) float64 {
			return data.(metricdata.Histogram[float64]).DataPoints[0].Sum
		}
		assert.Equal(t, 1.0, seconds(server.metric("rpc.server.call.duration")))
		assert.InDelta(t, 1.02, seconds(client.metric("rpc.client.call.duration")), 0.002)
	})
}

func TestNamesAndCodesCannotMultiplySeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		rpc := c.Clients[0].RPC
		server, client := record(t, c.Server.RPC, otelfarcall.Config{}), record(t, rpc, otelfarcall.Config{MaxFunctions: 2, MaxCodes: 2})
		c.Server.RPC.MustRegister("Fail", func(code uint16) error { return errors.Code(code) })
		for i := range 50 {
			require.Error(t, invoke(t.Context(), rpc, "Fail", 100+i))
			require.Error(t, invoke(t.Context(), rpc, "Fail", 1000+i))
			require.Error(t, invoke(t.Context(), rpc, fmt.Sprint("Missing", i)))
		}
		assert.Len(t, server.series("rpc.server.call.duration"), 64+2+1, "the codes, two kinds of other code, and all unknown names")
		assert.Equal(t, values{
			"_OTHER request Fail 100 farcall": 1, "application request Fail 1000 farcall": 1,
			"_OTHER request Fail _OTHER farcall": 49, "application request Fail _OTHER farcall": 49,
			"function_not_registered request Missing0 3 farcall": 1, "function_not_registered request _OTHER 3 farcall": 49,
		}, client.seriesTo(c.Server, "rpc.client.call.duration"))
	})
}

func TestConnectionTotalsOutliveTheirConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 2)
		server := record(t, c.Server.RPC, otelfarcall.Config{})
		far := c.AddClient(farcalltest.MachineConfig{})
		c.Network.SetPath(c.Server.Host(), far.Host(), netsim.Link{Delay: 9 * delay})
		for range 50 {
			for _, client := range c.Clients {
				require.NoError(t, invoke(t.Context(), client.RPC, "Add", 1, 2))
			}
		}
		assert.Equal(t, values{"": 3}, server.series("farcall.connection.open"))
		rtt := server.series("farcall.connection.rtt")
		assert.InDelta(t, 0.02, rtt["50"], 0.005)
		assert.InDelta(t, 0.1, rtt["100"], 0.01)
		before := server.series("farcall.connection.io")

		require.NoError(t, c.Clients[0].Conn.Close())
		require.NoError(t, c.Clients[1].ServerConn.Close())
		c.Network.Partition(far.Host(), netsim.Any)
		c.Run(time.Minute)
		assert.Equal(t, values{"": 0}, server.series("farcall.connection.open"))
		assert.Equal(t, values{"": 3}, server.series("farcall.connection.opened"))
		assert.Equal(t, values{"closed": 1, "closed_by_remote": 1, "timeout": 1}, server.series("farcall.connection.closed"))
		assert.Empty(t, server.series("farcall.connection.rtt"))
		after := server.series("farcall.connection.io")
		for _, direction := range []string{"transmit", "receive"} {
			assert.Positive(t, before[direction])
			assert.GreaterOrEqual(t, after[direction], before[direction])
		}
	})
}

func TestNothingIsRecordedAfterStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		server := record(t, c.Server.RPC, otelfarcall.Config{Attributes: []attribute.KeyValue{attribute.String("room", "lobby")}})
		assert.Equal(t, values{"lobby": 1}, server.series("farcall.connection.open"))
		require.NoError(t, server.stop())
		require.NoError(t, invoke(t.Context(), c.Clients[0].RPC, "Add", 1, 2))
		assert.Empty(t, server.series("farcall.connection.open"))
		assert.Empty(t, server.series("rpc.server.call.duration"))
		assert.Empty(t, server.spans.Ended())
	})
}

type ball struct {
	netid.Object
	X      float64 `rep:""`
	Colour int     `rep:""`
}

func TestReplicationIsCountedBetweenRareCollections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var worlds []*replica.World
		machine := func(newWorld func(*rpc3.RPC, replica.Config) (*replica.World, error)) farcalltest.MachineConfig {
			return farcalltest.MachineConfig{RPC: rpc3.Config{Polled: true}, Setup: func(rpc *rpc3.RPC) {
				w, err := newWorld(rpc, replica.Config{})
				require.NoError(t, err)
				require.NoError(t, replica.Register[ball](w, "Ball"))
				worlds = append(worlds, w)
			}}
		}
		c := farcalltest.New(t, 1, farcalltest.Config{Server: machine(replica.NewServer), Client: machine(replica.NewClient)})
		server := newRecorder(t, otelfarcall.Config{})
		server.started(otelfarcall.InstrumentWorld(worlds[0], server.cfg))
		client := newRecorder(t, otelfarcall.Config{})
		client.started(otelfarcall.InstrumentWorld(worlds[1], client.cfg))
		assert.Empty(t, server.series("farcall.replica.ticks"), "a world that does not tick holds up no collection")

		b := new(ball)
		_, err := worlds[0].Spawn(b)
		require.NoError(t, err)
		const ticks = 600 // a minute
		for i := range ticks {
			if i == ticks-50 {
				c.Network.SetLink(netsim.Link{Loss: 0.3})
			}
			c.Run(100 * time.Millisecond)
			b.X += 0.1
			require.NoError(t, errors.Join(worlds[0].Tick(), worlds[1].Tick()))
		}
		stats := worlds[0].Stats()
		assert.Positive(t, stats.UpdatesLost)
		assert.Equal(t, values{"": ticks}, server.series("farcall.replica.ticks"))
		assert.Equal(t, values{"": stats.TickTime.Seconds()}, server.series("farcall.replica.tick.time"))
		assert.Equal(t, values{"": 1}, server.series("farcall.replica.clients"))
		assert.Equal(t, values{"": float64(stats.UpdatesLost)}, server.series("farcall.replica.lost"))
		assert.Equal(t, values{"": float64(stats.OverBudget)}, server.series("farcall.replica.over_budget"))
		assert.Equal(t, values{"": 1}, server.series("farcall.replica.nodes"))
		sent := server.series("farcall.replica.sent")
		assert.InEpsilon(t, 8*ticks, sent["X Ball"], 0.1)
		assert.Less(t, sent["Colour Ball"], 8.0)

		assert.Equal(t, values{"": 1}, client.series("farcall.replica.nodes"))
		for _, name := range []string{"lost", "over_budget", "clients", "sent"} {
			assert.Empty(t, client.series("farcall.replica."+name), "only a server knows %s", name)
		}
	})
}

func TestNothingToInstrumentIsAnError(t *testing.T) {
	_, err := otelfarcall.Instrument(nil, otelfarcall.Config{})
	require.ErrorContains(t, err, "the RPC is nil")
	_, err = otelfarcall.InstrumentWorld(nil, otelfarcall.Config{})
	require.ErrorContains(t, err, "the world is nil")
	_, err = otelfarcall.InstrumentRooms(nil, otelfarcall.Config{})
	require.ErrorContains(t, err, "the host is nil")
}

func BenchmarkLocalCall(b *testing.B) {
	for _, instrumented := range []bool{false, true} {
		b.Run(fmt.Sprint("instrumented=", instrumented), func(b *testing.B) {
			rpc := rpc3.New(rpc3.Config{})
			rpc.MustRegister("Move", func(context.Context, int) {})
			if instrumented {
				record(b, rpc, otelfarcall.Config{})
			}
			b.ReportAllocs()
			for b.Loop() {
				if err := rpc.Local().Call("Move", 1); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
