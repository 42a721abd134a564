package otelfarcall_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/otelfarcall"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// raceWorld returns a function that makes a world with runners, and stores its Motion in m.
func raceWorld(newWorld func(*rpc3.RPC, replica.Config) (*replica.World, error), m **motion.Motion) func(*rpc3.RPC) (*replica.World, error) {
	return func(rpc *rpc3.RPC) (*replica.World, error) {
		w, err := newWorld(rpc, replica.Config{})
		if err != nil {
			return nil, err
		}
		*m, err = withRunners(w)
		return w, err
	}
}

func TestEachOfMotionsFiguresIsReportedByTheEndThatKnowsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var onServer, onClient *motion.Motion
		g := farcalltest.NewGame(t, 1, farcalltest.Config{Server: quiet},
			raceWorld(replica.NewServer, &onServer), raceWorld(replica.NewClient, &onClient))
		server, client := newRecorder(t, otelfarcall.Config{}), newRecorder(t, otelfarcall.Config{})
		server.started(otelfarcall.InstrumentWorld(g.Server, server.cfg))
		client.started(otelfarcall.InstrumentWorld(g.Clients[0], client.cfg))
		player := g.Server.Client(g.Cluster.Clients[0].ServerConn)
		_, err := g.Server.Spawn(&runner{}, replica.OwnedBy(player))
		require.NoError(t, err)
		g.Settle()

		g.Simulate = func() {
			for own := range replica.All[runner](g.Clients[0]) {
				require.NoError(t, motion.Steer(onClient, own, int8(1)))
			}
			require.NoError(t, errors.Join(onClient.Step(), onServer.Step()))
			onServer.Rewind(player, func() {})
		}
		// The outage loses inputs, which forces a correction. The longer delay makes inputs late, and rewinds too long.
		short, outage, long := netsim.Link{Delay: 25 * time.Millisecond}, netsim.Link{Loss: 1}, netsim.Link{Delay: 400 * time.Millisecond}
		for _, link := range []netsim.Link{short, outage, short, long, long} {
			g.Cluster.Network.SetLink(link)
			g.Run(2 * time.Second)
		}

		reports := func(r *recorder, figures map[string]float64) {
			for name, want := range figures {
				require.Positive(t, want, "the scene must move %s", name)
				assert.Equal(t, map[string]float64{"": want}, r.series("farcall.motion."+name), name)
			}
		}
		s, c := onServer.Stats(), onClient.Stats()
		reports(server, map[string]float64{
			"inputs": float64(s.Inputs), "inputs.late": float64(s.LateInputs), "inputs.lost": float64(s.LostInputs),
			"rewinds": float64(s.Rewinds), "rewinds.clamped": float64(s.ClampedRewinds),
		})
		reports(client, map[string]float64{
			"inputs": float64(c.Inputs), "inputs.waiting": float64(c.WaitingInputs), "delay": c.Delay.Seconds(),
			"corrections": float64(c.Corrections), "corrections.distance": c.CorrectionDistance,
		})
		assert.Empty(t, server.series("farcall.motion.corrections"), "only a client knows")
		assert.Empty(t, client.series("farcall.motion.rewinds.clamped"), "only a server knows")
	})
}
