package peer_test

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/peer/internal/handshake"
)

// mutations returns a packet as it is, cut short at many lengths, extended, and with single bits changed.
func mutations(rng *rand.Rand, packet []byte) [][]byte {
	all := [][]byte{packet, append(bytes.Clone(packet), 0), append(bytes.Clone(packet), make([]byte, 1300)...)}
	for i := 0; i < len(packet); i += 1 + i/32 {
		flipped := bytes.Clone(packet)
		flipped[i] ^= 1 << rng.IntN(8)
		all = append(all, packet[:i], flipped)
	}
	return all
}

// noise returns random bytes that begin like each kind of packet.
func noise(rng *rand.Rand) (all [][]byte) {
	for i := range 2000 {
		packet := make([]byte, 1+rng.IntN(1<<rng.IntN(11)))
		for j := range packet {
			packet[j] = byte(rng.Uint32())
		}
		packet[0] = [...]byte{0x80, byte(i % 10), packet[0]}[i%3]
		all = append(all, packet)
	}
	return all
}

func TestForgedReplayedTruncatedAndRandomPacketsChangeNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		seen := w.capture()
		p := w.pair(peer.Config{}, peer.Config{})
		p.works()
		require.NoError(t, p.up.Send([]byte("once"), peer.Delivery{Reliability: peer.Unreliable}))
		p.server.await(p.down, 1)
		pass(100 * time.Millisecond)
		recorded, rng := seen.all(), rand.New(rand.NewPCG(1, 1))

		received := p.down.Stats().PacketsReceived + p.up.Stats().PacketsReceived
		for _, packet := range recorded {
			for _, data := range mutations(rng, packet.Data) {
				w.Inject(netsim.Packet{From: packet.From, To: packet.To, Data: data})
				w.Inject(netsim.Packet{From: packet.To, To: packet.From, Data: data}) // reflected
			}
			pass(0)
		}
		for _, data := range noise(rng) {
			w.Inject(netsim.Packet{From: at(clientAddr), To: at(serverAddr), Data: data})
			w.Inject(netsim.Packet{From: at(serverAddr), To: at(clientAddr), Data: data})
		}
		pass(0)
		assert.Equal(t, received, p.down.Stats().PacketsReceived+p.up.Stats().PacketsReceived)
		pass(time.Minute)
		p.works()
		assert.Equal(t, []*peer.Conn{p.down}, p.server.history())
	})
}

func TestDamagedSealedPacketsCountAsLost(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.pair(peer.Config{}, peer.Config{})
		var count atomic.Int64
		w.SetTap(func(packet netsim.Packet) bool {
			if n := int(count.Add(1)); n%5 == 0 {
				packet.Data[n/5%len(packet.Data)] ^= 0x10
			}
			return true
		})
		for range 200 {
			p.works()
		}
	})
}

func TestUnverifiedAddressIsNeverSentMoreThanItSent(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		seen := w.capture()
		p := w.pair(peer.Config{}, peer.Config{})
		require.NoError(t, p.server.SetStatus(make([]byte, handshake.MaxStatus)))
		_, err := p.client.Ping(t.Context(), serverAddr)
		require.NoError(t, err)

		rng := rand.New(rand.NewPCG(2, 2))
		probes := noise(rng)
		for _, packet := range seen.toServer() {
			probes = append(probes, mutations(rng, packet.Data)...)
		}
		seen = w.capture()
		for i, data := range probes { // each from a port of its own
			w.Inject(netsim.Packet{From: netip.AddrPortFrom(at(otherAddr).Addr(), uint16(i+1)), To: at(serverAddr), Data: data})
		}
		pass(10 * time.Second)

		drawn, kinds := map[int]int{}, map[handshake.Kind]bool{}
		for _, packet := range seen.all() {
			if packet.To.Addr() == at(otherAddr).Addr() {
				i := int(packet.To.Port()) - 1
				drawn[i] += len(packet.Data)
				kinds[handshake.Kind(packet.Data[0])] = true
				require.LessOrEqual(t, drawn[i], len(probes[i]), "for % x", probes[i])
			}
		}
		assert.Equal(t, map[handshake.Kind]bool{handshake.Challenge: true, handshake.Refusal: true, handshake.Pong: true, handshake.Reset: true}, kinds)
	})
}

func TestHandshakesThatNeverFinishKeepNobodyOutAndUseBoundedMemory(t *testing.T) {
	const (
		handshakes = 100_000
		rounds     = 100 // of 20 ms
		table      = 64
	)
	for name, c := range map[string]struct {
		hosts  int
		echo   bool
		memory int
		within time.Duration
	}{
		"knocks only":              {hosts: handshakes, memory: 1 << 20, within: handshakeTime},
		"cookies from a few hosts": {hosts: 16, echo: true, memory: table * 100 << 10, within: handshakeTime},
		"cookies from a host each": {hosts: handshakes, echo: true, memory: table * 100 << 10, within: 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				seen := w.capture()
				p := w.pair(peer.Config{MaxHandshakes: table}, peer.Config{})
				opening, _ := handshake.Parse(seen.toServer()[1].Data)
				require.True(t, opening.Opens())
				var challenges atomic.Int64
				w.SetTap(func(packet netsim.Packet) bool {
					if packet.To.Addr().As4()[0] == 10 {
						return true
					}
					if in, _ := handshake.Parse(packet.Data); in.Kind == handshake.Challenge {
						challenges.Add(1)
						if in.Kind, in.Body = handshake.ClientFlight, opening.Body; c.echo {
							w.Inject(netsim.Packet{From: packet.To, To: packet.From, Data: in.Append(nil)})
						}
					}
					return false
				})

				late, took := w.node(otherAddr, peer.Config{}), make(chan time.Duration, 1)
				time.AfterFunc(500*time.Millisecond, func() {
					took <- timed(func() {
						_, err := late.Dial(t.Context(), p.server.DialAddr())
						assert.NoError(t, err)
					})
				})
				memory, goroutines := heap(), runtime.NumGoroutine()
				for i := range handshakes {
					h := i % c.hosts
					from := netip.AddrPortFrom(netip.AddrFrom4([4]byte{100, byte(h >> 16), byte(h >> 8), byte(h)}), uint16(1+i/c.hosts))
					w.Inject(netsim.Packet{From: from, To: at(serverAddr), Data: (&handshake.Packet{Kind: handshake.Knock, Nonce: uint64(i)}).Append(nil)})
					if (i+1)%(handshakes/rounds) == 0 {
						pass(20 * time.Millisecond)
					}
					if (i+1)%(handshakes/2) == 0 {
						require.Less(t, heap()-memory, c.memory)
						require.Less(t, runtime.NumGoroutine()-goroutines, 5*table)
						p.works()
					}
				}
				assert.EqualValues(t, handshakes, challenges.Load())
				assert.LessOrEqual(t, <-took, c.within)
				pass(10 * time.Second)
				assert.Less(t, heap()-memory, 2<<20)
				assert.Len(t, p.server.Conns(), 2)
			})
		})
	}
}
