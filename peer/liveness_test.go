package peer_test

import (
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/peer/internal/handshake"
	"github.com/farcall/farcall/peer/internal/seal"
)

func TestIdleConnectionStaysOpenCheaply(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.pair(peer.Config{}, peer.Config{})
		before := w.Stats().Sent
		pass(5 * time.Minute)
		assert.Less(t, w.Stats().Sent-before, int64(5*60*5), "packets, at under five a second")
		w.SetLink(rough)
		pass(5 * time.Minute)
		p.works()
	})
}

func TestEndsWithDifferentTimeoutsStayConnected(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.pair(peer.Config{Timeout: 200 * time.Millisecond}, peer.Config{Timeout: time.Hour})
		pass(10 * time.Second)
		p.works()
	})
}

func TestSilenceEndsAConnectionAfterItsTimeout(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.pair(peer.Config{}, peer.Config{Timeout: 3 * time.Second})
		w.Partition(netsim.Any, netsim.Any)
		pass(2 * time.Second)
		w.Heal(netsim.Any, netsim.Any)
		p.works()
		pass(rtt)

		w.Partition(netsim.Any, netsim.Any)
		start := time.Now()
		_ = ends(t, p.up, time.Minute, peer.ErrTimeout)
		assert.InDelta(t, 3, time.Since(start).Seconds(), 0.1)
		_ = ends(t, p.down, time.Minute, peer.ErrTimeout)
		assert.InDelta(t, 10, time.Since(start).Seconds(), 0.1)
		assert.Empty(t, p.server.Conns())
	})
}

func TestRoundTripFollowsThePath(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.pair(peer.Config{}, peer.Config{})
		w.SetLink(netsim.Link{Delay: 60 * time.Millisecond})
		pass(3 * time.Minute)
		for _, c := range []*peer.Conn{p.up, p.down} {
			assert.InDelta(t, 120*time.Millisecond, c.RTT(), float64(2*time.Millisecond))
			assert.InDelta(t, 0, c.ClockOffset(), float64(time.Millisecond))
		}
	})
}

// A simulation has one clock, but to each end an uneven path looks the same as an offset.
func TestClockOffsetAssumesAnEvenPath(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.SetPath(clientAddr, serverAddr, netsim.Link{Delay: 90 * time.Millisecond})
		p := w.pair(peer.Config{}, peer.Config{})
		pass(10 * time.Second)
		assert.InDelta(t, 40*time.Millisecond, p.up.ClockOffset(), float64(time.Millisecond))
		assert.InDelta(t, -40*time.Millisecond, p.down.ClockOffset(), float64(time.Millisecond))
	})
}

func TestStatsCountWhatTheNetworkSaw(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		seen := w.capture()
		p := w.pair(peer.Config{}, peer.Config{DisableRepeats: true})
		w.SetPath(clientAddr, serverAddr, netsim.Link{Delay: rtt / 2, Jitter: 6 * time.Millisecond, Loss: 0.1})
		p.server.set(func() { p.server.hoard = true })
		const count = 500
		for range count {
			send(t, p.up, "0123456789")
			pass(20 * time.Millisecond)
		}
		p.server.await(p.down, count)
		pass(500 * time.Millisecond)

		var packets, bytes uint64
		for _, packet := range seen.toServer() {
			if packet.Data[0] == seal.Marker {
				packets, bytes = packets+1, bytes+uint64(len(packet.Data))
			}
		}
		up, down := p.up.Stats(), p.down.Stats()
		assert.Equal(t, packets, up.PacketsSent)
		assert.Equal(t, bytes, up.BytesSent)
		assert.InDelta(t, int64(packets)-w.Stats().Lost, down.PacketsReceived, 1)
		assert.InEpsilon(t, bytes*9/10, down.BytesReceived, 0.1)
		assert.InEpsilon(t, w.Stats().Lost, up.PacketsLost, 0.2)
		assert.InDelta(t, 0.1, up.Loss, 0.05)
		assert.InDelta(t, 2*time.Millisecond, up.Jitter, float64(1500*time.Microsecond))
		assert.Greater(t, up.Resends, uint64(count/20))
		assert.Zero(t, up.Repeats)
		assert.Zero(t, up.SendQueue)
		assert.Equal(t, count*(10+48), down.ReceiveQueue)

		require.NoError(t, p.up.Send(make([]byte, 1<<20), peer.Delivery{}))
		pass(0)
		assert.Equal(t, 1<<20+48, p.up.Stats().SendQueue)
		assert.Greater(t, p.up.Stats().InFlight, 1000)
		assert.Negative(t, p.up.Room())
		p.up.Abort(nil)
	})
}

func TestConnectionFollowsAClientsAddress(t *testing.T) {
	for seed := range uint64(5) {
		simulateSeed(t, seed, rough, func(t *testing.T, w *world) {
			p := w.pair(peer.Config{}, peer.Config{})
			var want []string
			for i, addr := range []string{"10.0.0.2:6000", "10.0.7.7:1", clientAddr} {
				require.NoError(t, p.client.socket.Rebind(addr))
				for j := range 50 {
					want = append(want, strconv.Itoa(50*i+j))
					send(t, p.up, want[len(want)-1])
					send(t, p.down, want[len(want)-1])
					pass(20 * time.Millisecond)
				}
				require.Equal(t, addr, p.down.RemoteAddr().String())
			}
			assert.Equal(t, want, texts(p.server.await(p.down, len(want))))
			assert.Equal(t, want, texts(p.client.await(p.up, len(want))))
		})
	}
}

func TestNewAddressMustMeetTheRulesAndFreesTheOld(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.pair(peer.Config{MaxConnsPerAddr: 1}, peer.Config{})
		require.NoError(t, p.client.socket.Rebind(otherAddr))
		pass(5 * time.Second) // an idle client is followed too
		p.works()

		second := w.join(p.server, "10.0.0.2:1")
		require.NoError(t, second.client.socket.Rebind("10.0.0.3:1"))
		_ = ends(t, second.up, 5*time.Second, peer.ErrFull, peer.ErrClosedByRemote)

		require.NoError(t, p.server.Ban(netip.MustParsePrefix("10.6.0.0/16"), 0))
		require.NoError(t, p.client.socket.Rebind("10.6.6.6:1"))
		_ = ends(t, p.up, 5*time.Second, peer.ErrBanned, peer.ErrClosedByRemote)
	})
}

// Somebody who sees the client's packets gets copies in first, with a false source.
func TestUnverifiedAddressGetsOnlyChallenges(t *testing.T) {
	for _, busy := range []bool{true, false} {
		simulate(t, func(t *testing.T, w *world) {
			p := w.pair(peer.Config{}, peer.Config{})
			pass(time.Second)
			var copied, drawn, largest atomic.Int64
			w.SetTap(func(packet netsim.Packet) bool {
				switch size := int64(len(packet.Data)); {
				case packet.From == at(clientAddr):
					copied.Add(size)
					w.Inject(netsim.Packet{From: at(otherAddr), To: packet.To, Data: packet.Data})
				case packet.To == at(otherAddr):
					assert.LessOrEqual(t, drawn.Add(size), copied.Load(), "more bytes than came from it")
					largest.Store(max(largest.Load(), size))
				}
				return true
			})
			if busy {
				require.NoError(t, p.down.Send(make([]byte, 200<<10), peer.Delivery{}))
				p.client.await(p.up, 1)
			}
			pass(20 * time.Second)
			p.works()
			assert.Equal(t, clientAddr, p.down.RemoteAddr().String())
			assert.Positive(t, drawn.Load())
			assert.Less(t, largest.Load(), int64(64))
		})
	}
}

func TestClientThatRestartsOnItsPortConnectsAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		old := w.pair(peer.Config{MaxConns: 1, MaxConnsPerAddr: 1}, peer.Config{})
		w.crash(old.client)
		var p pair
		assert.Equal(t, handshakeTime, timed(func() { p = w.join(old.server, clientAddr) }))
		_ = ends(t, old.down, 0, peer.ErrReset)
		p.works()
	})
}

func TestOnlyACompletedHandshakeReplacesAConnection(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		server := w.node(serverAddr, peer.Config{Admit: peer.Password("sesame")})
		old := w.join(server, clientAddr, peer.Credentials("sesame"))
		w.crash(old.client)
		_ = w.node(clientAddr, peer.Config{}).refused(server.DialAddr(), peer.ErrBadCredentials)
		assert.NoError(t, old.down.Context().Err())
	})
}

func TestRestartedServerResetsItsClientsIfItKeptItsKey(t *testing.T) {
	for name, c := range map[string]struct {
		keeps, moved bool
		within       time.Duration
		cause        error
	}{
		"same key":            {keeps: true, within: rtt, cause: peer.ErrReset},
		"same key after move": {keeps: true, moved: true, within: rtt, cause: peer.ErrReset},
		"new key":             {within: 10 * time.Second, cause: peer.ErrTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				cfg := peer.Config{Certificate: issue(t, nil, "server")}
				p := w.pair(cfg, peer.Config{})
				if c.moved {
					require.NoError(t, p.client.socket.Rebind(otherAddr))
					pass(5 * time.Second)
				}
				w.crash(p.server)
				if !c.keeps {
					cfg.Certificate = nil
				}
				server := w.node(serverAddr, cfg)
				send(t, p.up, "anybody there?")
				_ = ends(t, p.up, c.within, c.cause)
				p.client.connect(server)
			})
		})
	}
}

func TestResetCannotBeForged(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		cfg := peer.Config{Certificate: issue(t, nil, "server")}
		seen := w.capture()
		p := w.pair(cfg, peer.Config{})
		const sibling = "10.0.0.1:7778"
		w.node(sibling, cfg)
		p.works()
		sent := seen.toServer()
		sealed := sent[len(sent)-1].Data
		otherID := append([]byte(nil), sealed...)
		otherID[seal.HeaderSize-1]++

		// An eavesdropper draws every reset that it can, and passes each to both ends.
		for _, from := range []string{clientAddr, otherAddr} {
			for _, to := range []string{serverAddr, sibling} {
				w.Inject(netsim.Packet{From: at(from), To: at(to), Data: sealed})
				w.Inject(netsim.Packet{From: at(from), To: at(to), Data: otherID})
			}
		}
		pass(rtt)
		resets := [][]byte{(&handshake.Packet{Kind: handshake.Reset}).Append(nil)}
		for _, packet := range seen.all() {
			if packet.Data[0] == byte(handshake.Reset) {
				resets = append(resets, packet.Data)
			}
		}
		require.Len(t, resets, 1+6)
		for _, reset := range resets {
			w.Inject(netsim.Packet{From: at(serverAddr), To: at(clientAddr), Data: reset})
			w.Inject(netsim.Packet{From: at(clientAddr), To: at(serverAddr), Data: reset})
		}
		pass(rtt)
		p.works()
	})
}

// A moodySocket fails reads as Windows does after a write to an unreachable
// port, and some writes as a full interface does.
type moodySocket struct {
	net.PacketConn
	reads, writes atomic.Int64
}

func (s *moodySocket) ReadFrom(b []byte) (int, net.Addr, error) {
	const wsaeconnreset = syscall.Errno(10054)
	if n := s.reads.Add(1); n%2 == 0 || n < 100 {
		return 0, nil, &net.OpError{Op: "read", Net: "udp", Err: os.NewSyscallError("wsarecvfrom", wsaeconnreset)}
	}
	return s.PacketConn.ReadFrom(b)
}

func (s *moodySocket) WriteTo(b []byte, to net.Addr) (int, error) {
	if s.writes.Add(1)%7 == 1 {
		return 0, &net.OpError{Op: "write", Net: "udp", Err: syscall.ENOBUFS}
	}
	return s.PacketConn.WriteTo(b, to)
}

func TestPassingSocketErrorsEndNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		moody := func(addr string) *node {
			return startNode(t, func(h peer.Handler) (*peer.Peer, error) {
				return peer.New(&moodySocket{PacketConn: w.socket(addr)}, h, peer.Config{})
			})
		}
		p := pair{server: moody(serverAddr), client: moody(clientAddr)}
		p.up, p.down = p.client.connect(p.server)
		for range 50 {
			p.works()
		}
	})
}
