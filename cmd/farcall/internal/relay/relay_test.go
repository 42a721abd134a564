package relay

import (
	"context"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
)

var (
	serverAddr = netip.MustParseAddrPort("10.1.0.1:7777")
	frontAddr  = netip.MustParseAddrPort("10.1.0.2:7778")
)

// A scene is a relay before an echo server, on a simulated network that is perfect.
type scene struct {
	t       *testing.T
	network *netsim.Network
	stop    func() Stats
}

func newScene(t *testing.T, link netsim.Link, maxClients int) *scene {
	s := &scene{t: t, network: netsim.New(1, netsim.Link{})}
	server, front := s.listen(serverAddr.String()), s.listen(frontAddr.String())
	go pump(server, func(packet []byte, from netip.AddrPort) { _, _ = server.WriteToUDPAddrPort(packet, from) })

	ctx, cancel := context.WithCancel(t.Context())
	stats := make(chan Stats, 1)
	go func() {
		stats <- Run(ctx, front, Config{
			Server: serverAddr, Link: link, MaxClients: maxClients,
			Open:     func() (Socket, error) { return s.network.Listen("10.1.0.2:0") },
			OnClient: func(netip.AddrPort, bool) {},
		})
	}()
	s.stop = func() Stats {
		cancel()
		return <-stats
	}
	return s
}

func (s *scene) listen(addr string) *netsim.Conn {
	conn, err := s.network.Listen(addr)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (s *scene) client() *netsim.Conn { return s.listen("10.1.0.3:0") }

// echo returns the round trip of text, or -1 if it does not come back.
func (s *scene) echo(client *netsim.Conn, text string) time.Duration {
	start := time.Now()
	_, err := client.WriteToUDPAddrPort([]byte(text), frontAddr)
	require.NoError(s.t, err)
	require.NoError(s.t, client.SetReadDeadline(start.Add(time.Second)))
	buf := make([]byte, 100)
	n, _, err := client.ReadFromUDPAddrPort(buf)
	if err != nil {
		return -1
	}
	assert.Equal(s.t, text, string(buf[:n]))
	return time.Since(start)
}

func TestEachDirectionHasTheDelayJitterAndLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, netsim.Link{Delay: 50 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.2}, 1)
		client := s.client()
		var lost int64
		least, most := time.Hour, time.Duration(0)
		for range 1000 {
			if took := s.echo(client, "hello"); took < 0 {
				lost++
			} else {
				least, most = min(least, took), max(most, took)
			}
		}
		assert.InDelta(t, 360, lost, 50) // 1 - 0.8²
		assert.InDelta(t, 101*time.Millisecond, least, float64(time.Millisecond))
		assert.InDelta(t, 119*time.Millisecond, most, float64(time.Millisecond))
		stats := s.stop()
		assert.Equal(t, Stats{Clients: 1, Received: stats.Forwarded + lost, Forwarded: stats.Forwarded, Lost: lost}, stats)
	})
}

func TestClientsAreBoundedAndIdleOnesMakeRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, netsim.Link{}, 2)
		ada, bob, eve := s.client(), s.client(), s.client()
		assert.Zero(t, s.echo(ada, "ada"))
		assert.Zero(t, s.echo(bob, "bob"))
		assert.Negative(t, s.echo(eve, "eve"))
		for range 3 {
			time.Sleep(Idle / 2)
			assert.Zero(t, s.echo(ada, "ada"))
		}
		assert.Zero(t, s.echo(eve, "eve"))
		assert.Equal(t, Stats{Clients: 3, Received: 13, Forwarded: 12, Shed: 1}, s.stop())
	})
}

func TestWhatWaitsOnTheLinksIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, netsim.Link{Delay: 10 * time.Second}, 1)
		client, packet := s.client(), make([]byte, 60_000)
		for range 1200 {
			_, err := client.WriteToUDPAddrPort(packet, frontAddr)
			require.NoError(t, err)
			synctest.Wait()
		}
		stats := s.stop()
		assert.EqualValues(t, 1200, stats.Received)
		assert.LessOrEqual(t, (stats.Received-stats.Shed)*int64(len(packet)), int64(maxHeld))
	})
}
