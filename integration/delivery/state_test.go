package delivery_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// A stamp holds the time at which it was last written.
type stamp struct {
	netid.Object
	Written int64 `rep:""`
}

// The age of what a client holds is sampled at each of its frames, so it counts
// lost updates and the wait for the next frame too.
func TestReplicatedStatePassesATransfer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, 1, peer.Config{SendQueue: 1 << 20})
		s.net.SetLink(broadband)
		serverRPC, clientRPC := rpc3.New(rpc3.Config{Polled: true}), rpc3.New(rpc3.Config{Polled: true})
		clientRPC.MustRegister("Bulk", s.count)
		server, err := replica.NewServer(serverRPC, replica.Config{})
		require.NoError(t, err)
		client, err := replica.NewClient(clientRPC, replica.Config{})
		require.NoError(t, err)
		require.NoError(t, replica.Register[stamp](server, "Stamp"))
		require.NoError(t, replica.Register[stamp](client, "Stamp"))
		stamps := make([]stamp, 50)
		for i := range stamps {
			_, err := server.Spawn(&stamps[i])
			require.NoError(t, err)
		}
		_, err = s.listen("10.0.2.2:0", clientRPC).Dial(t.Context(), s.listen("10.0.2.1:7777", serverRPC).DialAddr())
		require.NoError(t, err)
		s.saturate(serverRPC.All(), 0, 4<<10)

		play := func(frames int) (ages []time.Duration) {
			for range frames {
				time.Sleep(time.Second / 60)
				serverRPC.Poll()
				for i := range stamps {
					stamps[i].Written = time.Now().UnixMicro()
				}
				require.NoError(t, server.Tick())
				clientRPC.Poll()
				require.NoError(t, client.Tick())
				for held := range replica.All[stamp](client) {
					ages = append(ages, time.Since(time.UnixMicro(held.Written)))
				}
			}
			return ages
		}
		play(180)
		var ages []time.Duration
		frames := size(240, 10_000)
		share := s.rates(func() { ages = play(frames) })[0] / float64(broadband.Bandwidth)
		require.Len(t, ages, frames*len(stamps))
		t.Logf("age p50 %v, p99 %v; the transfer got %.0f%% of the link", percentile(ages, 50), percentile(ages, 99), 100*share)
		assert.Less(t, percentile(ages, 99), 150*time.Millisecond)
		assert.Greater(t, share, 0.7)
		serverRPC.Conns()[0].Abort(nil)
	})
}
