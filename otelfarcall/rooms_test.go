package otelfarcall_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/otelfarcall"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

type runner struct {
	netid.Object
	X float32 `rep:"" smooth:"linear"`
}

func (p *runner) Move(dx int8) { p.X += float32(dx) }

func withRunners(w *replica.World) (*motion.Motion, error) {
	if err := replica.Register[runner](w, "Runner"); err != nil {
		return nil, err
	}
	m, err := motion.New(w, motion.Config{Rate: 50})
	if err != nil {
		return nil, err
	}
	return m, errors.Join(motion.Smooth[runner](m), motion.Predict(m, (*runner).Move))
}

func openRace(r *room.Room) (tick func() error, err error) {
	if r.Info().Labels["map"] == "missing" {
		return nil, errors.New("no such map")
	}
	r.RPC().MustRegister("Ready", func() {})
	w, err := replica.NewServer(r.RPC(), replica.Config{})
	if err != nil {
		return nil, err
	}
	w.OnJoin(func(c *replica.Client) { _, _ = w.Spawn(&runner{}, replica.OwnedBy(c)) })
	m, err := withRunners(w)
	return func() error { return errors.Join(m.Step(), w.Tick()) }, err
}

func TestRoomsCountTogetherByKindAndTheirTotalsOutliveThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rooms := farcalltest.NewRooms(t, 2, farcalltest.Config{Server: quiet}, func(rpc *rpc3.RPC) (*room.Host, error) {
			host, err := room.NewHost(rpc, room.Config{})
			require.NoError(t, err)
			return host, host.Define("race", room.Kind{Rate: 50, Open: openRace})
		})
		create := func(level string) error {
			_, err := rooms.Host.Create(t.Context(), "race", map[string]string{"map": level})
			return err
		}
		require.NoError(t, create("0"))
		server := newRecorder(t, otelfarcall.Config{})
		server.started(otelfarcall.InstrumentRooms(rooms.Host, server.cfg))
		require.NoError(t, create("1"))
		require.Error(t, create("missing"))

		client := newRecorder(t, otelfarcall.Config{})
		for i, c := range rooms.Cluster.Clients {
			var m *motion.Motion
			g := rooms.Join(c, room.Query{Kind: "race", Labels: map[string]string{"map": fmt.Sprint(i)}}, raceWorld(replica.NewClient, &m))
			g.Simulate = func() {
				for own := range replica.All[runner](g.World) {
					require.NoError(t, motion.Steer(m, own, int8(1)))
				}
				require.NoError(t, m.Step())
			}
			require.NoError(t, g.RPC.Call("Ready"))
			if i == 0 {
				client.started(otelfarcall.InstrumentWorld(g.World, client.cfg))
			}
		}
		rooms.Run(4 * time.Second)

		for name, want := range map[string]float64{"room.open": 2, "room.opened": 3, "room.seats": 2, "replica.nodes": 2, "replica.clients": 2} {
			assert.Equal(t, map[string]float64{"race": want}, server.series("farcall."+name), name)
		}
		assert.EqualValues(t, 2, server.series("rpc.server.call.duration")["one_way race Ready OK farcall"])
		assert.InDelta(t, 2*4*50, server.series("farcall.room.ticks")["race"], 20)
		assert.InDelta(t, 2*4*50, server.series("farcall.motion.inputs")["race"], 40)
		assert.InDelta(t, 4*50, client.series("farcall.motion.inputs")[""], 20)
		assert.Contains(t, client.series("farcall.motion.corrections"), "")
		assert.Empty(t, client.series("farcall.motion.inputs.lost"), "only a server knows")
		sent, inputs := server.series("farcall.replica.sent")["X Runner race"], server.series("farcall.motion.inputs")["race"]
		assert.Positive(t, sent)

		require.NoError(t, rooms.Host.Close())
		synctest.Wait()
		assert.Equal(t, map[string]float64{"closed race": 2, "failed race": 1}, server.series("farcall.room.closed"))
		assert.Equal(t, map[string]float64{"race": 0}, server.series("farcall.replica.nodes"))
		assert.GreaterOrEqual(t, server.series("farcall.replica.sent")["X Runner race"], sent)
		assert.InDelta(t, inputs, server.series("farcall.motion.inputs")["race"], 2)
	})
}

func TestATickThatEndsLateCountsAsAnOverrun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, err := room.NewHost(rpc3.New(quiet.RPC), room.Config{})
		require.NoError(t, err)
		defer func() { assert.NoError(t, host.Close()) }()
		stumble := sync.OnceFunc(func() { time.Sleep(100 * time.Millisecond) })
		require.NoError(t, host.Define("race", room.Kind{Rate: 50, Open: func(*room.Room) (func() error, error) {
			return func() error {
				stumble()
				return nil
			}, nil
		}}))
		server := newRecorder(t, otelfarcall.Config{})
		server.started(otelfarcall.InstrumentRooms(host, server.cfg))

		_, err = host.Create(t.Context(), "race", nil)
		require.NoError(t, err)
		time.Sleep(time.Second)
		assert.Equal(t, map[string]float64{"race": 1}, server.series("farcall.room.overruns"))
	})
}
