package peer_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/peer/internal/handshake"
)

func TestDialTakesFourRoundTripsAndOpensBothEnds(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var p pair
		assert.Equal(t, handshakeTime, timed(func() { p = w.pair(peer.Config{}, peer.Config{}) }))
		assert.True(t, p.up.Dialled())
		assert.False(t, p.down.Dialled())
		assert.Same(t, p.server.Peer, p.down.Peer())
		assert.Equal(t, serverAddr, p.up.RemoteAddr().String())
		assert.Equal(t, rtt, p.up.RTT())

		assert.Nil(t, p.down.Value())
		p.down.SetValue(7)
		assert.Equal(t, 7, p.down.Value())

		second := w.join(p.server, otherAddr)
		assert.Equal(t, []*peer.Conn{p.down, second.down}, p.server.Conns())
		assert.Less(t, p.down.ID(), second.down.ID())
		require.NoError(t, p.down.Close())
		assert.Equal(t, []*peer.Conn{second.down}, p.server.Conns())
	})
}

func TestConnsListsAConnectionOnceItsHandlerKnowsIt(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		server, listed := w.node(serverAddr, peer.Config{}), make(chan []*peer.Conn, 1)
		server.set(func() {
			server.onOpen = func(*peer.Conn) {
				go func() { listed <- server.Conns() }()
				time.Sleep(time.Millisecond)
				assert.Empty(t, listed)
			}
		})
		down := w.join(server, clientAddr).down
		assert.Equal(t, []*peer.Conn{down}, <-listed)
	})
}

func TestHandshakeAndFirstMessagesSurviveHeavyLoss(t *testing.T) {
	lossy := rough
	lossy.Loss = 0.3
	const seeds = 150
	late := 0
	for seed := range uint64(seeds) {
		simulateSeed(t, seed, lossy, func(t *testing.T, w *world) {
			patient := peer.Config{HandshakeTimeout: time.Minute}
			server, client := w.node(serverAddr, patient), w.node(clientAddr, patient)
			server.set(func() {
				server.onOpen = func(c *peer.Conn) { assert.NoError(t, c.Send([]byte("first"), peer.Delivery{})) }
			})
			p := pair{server: server, client: client}
			if timed(func() { p.up, p.down = client.connect(server) }) > 5*time.Second {
				late++
			}
			require.Equal(t, []string{"first"}, texts(client.await(p.up, 1)))
			p.works()
			assert.Len(t, server.history(), 1)
		})
	}
	assert.LessOrEqual(t, late, 1, "dials of %d that the default timeout would fail", seeds)
}

func TestRefusalSurvivesHeavyLoss(t *testing.T) {
	for seed := range uint64(30) {
		simulateSeed(t, seed, rough, func(t *testing.T, w *world) {
			server := w.node(serverAddr, peer.Config{Admit: peer.Password("sesame")})
			_, err := w.node(clientAddr, peer.Config{}).Dial(t.Context(), server.DialAddr())
			requireKind(t, err, peer.ErrBadCredentials)
		})
	}
}

func TestDialWorksOverASlowPath(t *testing.T) {
	simulateSeed(t, 1, netsim.Link{Delay: 500 * time.Millisecond}, func(t *testing.T, w *world) {
		w.pair(peer.Config{}, peer.Config{}).works()
	})
}

func TestDialGivesUp(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		client := w.node(clientAddr, peer.Config{})
		dial := func(ctx context.Context, after time.Duration) (err error) {
			assert.Equal(t, after, timed(func() { _, err = client.Dial(ctx, serverAddr) }))
			return err
		}
		requireKind(t, dial(t.Context(), 5*time.Second), peer.ErrNoAnswer)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := dial(ctx, time.Second)
		requireKind(t, err, peer.ErrNoAnswer)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		assert.ErrorIs(t, dial(ctx, time.Second), context.Canceled)

		time.AfterFunc(time.Second, func() { assert.NoError(t, client.Close()) })
		requireKind(t, dial(t.Context(), time.Second), peer.ErrClosed)
		requireKind(t, dial(t.Context(), 0), peer.ErrClosed)
	})
}

func TestDialCancelledAtAnyStageLeavesNothingBehind(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		server, client := w.node(serverAddr, peer.Config{}), w.node(clientAddr, peer.Config{})
		for after := rtt / 4; after < handshakeTime; after += rtt / 2 {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(after, cancel)
			_, err := client.Dial(ctx, server.DialAddr())
			require.ErrorIs(t, err, context.Canceled)
			pass(rtt)
			require.Empty(t, server.Conns())
		}
		assert.Empty(t, client.history())
	})
}

func TestDialNamesAPathThatDropsLargePackets(t *testing.T) {
	simulateSeed(t, 1, netsim.Link{Delay: rtt / 2, MTU: 300}, func(t *testing.T, w *world) {
		_, err := w.node(clientAddr, peer.Config{}).Dial(t.Context(), w.node(serverAddr, peer.Config{}).DialAddr())
		requireKind(t, err, peer.ErrNoAnswer)
		assert.ErrorContains(t, err, "drop packets of 1200 bytes")
	})
}

func TestDialStartsAgainIfTheListenerRestartsMeanwhile(t *testing.T) {
	for _, after := range []time.Duration{rtt, 2 * rtt} {
		simulate(t, func(t *testing.T, w *world) {
			cfg := peer.Config{Certificate: issue(t, nil, "server")}
			server, client := w.node(serverAddr, cfg), w.node(clientAddr, peer.Config{})
			addr, dialled := server.DialAddr(), make(chan error)
			go func() {
				_, err := client.Dial(t.Context(), addr)
				dialled <- err
			}()
			pass(after)
			w.crash(server)
			w.node(serverAddr, cfg)
			require.NoError(t, <-dialled)
		})
	}
}

func TestDialPacesItselfIfAlwaysToldToStartAgain(t *testing.T) {
	simulateSeed(t, 1, netsim.Link{}, func(t *testing.T, w *world) {
		server := w.node(serverAddr, peer.Config{})
		w.SetTap(func(p netsim.Packet) bool {
			if p.Data[0] == byte(handshake.Challenge) {
				p.Data[len(p.Data)-1]++
			}
			return true
		})
		_, err := w.node(clientAddr, peer.Config{}).Dial(t.Context(), server.DialAddr())
		requireKind(t, err, peer.ErrNoAnswer)
		assert.Less(t, w.Stats().Sent, int64(150))
	})
}

func TestBadAddressesAreExplained(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		client := w.node(clientAddr, peer.Config{})
		for addr, want := range map[string]string{
			"":                  `want "host:port"`,
			"10.0.0.1":          "missing port",
			"fd00::1:7777":      "too many colons",
			"10.0.0.1:0":        "from 1 to 65535",
			"10.0.0.1:65536":    "from 1 to 65535",
			serverAddr + "#":    "64 hex digits",
			serverAddr + "#abc": "64 hex digits",
		} {
			_, err := client.Dial(t.Context(), addr)
			assert.ErrorContains(t, err, want)
		}
		assert.Zero(t, w.Stats().Sent)
	})
}

func TestBadConfigIsExplainedAndClosesTheSocket(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		cert := issue(t, nil, "a")
		for want, cfg := range map[string]peer.Config{
			"MaxConns is -1":           {MaxConns: -1},
			"Timeout is 10ns":          {Timeout: 10},
			"HandshakeTimeout is 5ns":  {HandshakeTimeout: 5},
			"UnreliableTTL is -1s":     {UnreliableTTL: -time.Second},
			"MaxMessageSize is 100":    {MaxMessageSize: 100},
			"Version has 256 bytes":    {Version: string(make([]byte, 256))},
			"certificate is empty":     {Certificate: &tls.Certificate{}},
			"has no private key":       {Certificate: &tls.Certificate{Certificate: cert.Certificate}},
			"is not the certificate's": {Certificate: &tls.Certificate{Certificate: cert.Certificate, PrivateKey: issue(t, nil, "b").PrivateKey}},
		} {
			pc := w.socket(serverAddr)
			_, err := peer.New(pc, &node{}, cfg)
			assert.ErrorContains(t, err, want)
			require.ErrorIs(t, pc.Close(), net.ErrClosed)
		}
		_, err := peer.New(w.socket(serverAddr), nil, peer.Config{})
		assert.ErrorContains(t, err, "handler is nil")
		_, err = peer.New(nil, &node{}, peer.Config{})
		assert.ErrorContains(t, err, "packet conn is nil")
	})
}

func TestLargestSettingsMeanNoLimit(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		cfg := peer.Config{
			Timeout: math.MaxInt64, HandshakeTimeout: math.MaxInt64, CloseTimeout: math.MaxInt64, UnreliableTTL: math.MaxInt64,
			MaxConns: math.MaxInt, MaxHandshakes: math.MaxInt, SendQueue: math.MaxInt, MaxBuffered: math.MaxInt,
		}
		p := w.pair(cfg, cfg)
		pass(time.Minute)
		require.NoError(t, p.up.Send([]byte("fresh"), peer.Delivery{Reliability: peer.Unreliable}))
		p.server.await(p.down, 1)
		p.works()
	})
}

func TestPeersThatDialEachOtherGetTwoConnections(t *testing.T) {
	for seed := range uint64(5) {
		simulateSeed(t, seed, rough, func(t *testing.T, w *world) {
			nodes := [2]*node{w.node(serverAddr, peer.Config{}), w.node(clientAddr, peer.Config{})}
			var dials sync.WaitGroup
			for i, n := range nodes {
				dials.Go(func() {
					_, err := n.Dial(t.Context(), nodes[1-i].DialAddr())
					assert.NoError(t, err)
				})
			}
			dials.Wait()
			for _, n := range nodes {
				require.Len(t, n.Conns(), 2)
				for _, c := range n.Conns() {
					send(t, c, fmt.Sprint(!c.Dialled()))
				}
			}
			for _, n := range nodes {
				for _, c := range n.Conns() {
					assert.Equal(t, []string{fmt.Sprint(c.Dialled())}, texts(n.await(c, 1)))
				}
			}
		})
	}
}

func TestPeerCanDialItself(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.node(serverAddr, peer.Config{})
		up, _ := n.connect(n)
		pair{n, n, up, n.history()[0]}.works()
	})
}

func TestCrowdGetsThroughASmallHandshakeTable(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var admissions atomic.Int32
		server := w.node(serverAddr, peer.Config{MaxHandshakes: 8, Admit: func(context.Context, peer.Applicant) (any, error) {
			admissions.Add(1)
			time.Sleep(300 * time.Millisecond)
			return nil, nil
		}})
		const crowd = 64
		var dials sync.WaitGroup
		for i := range crowd {
			client := w.node(fmt.Sprintf("10.0.1.%d:1", i), peer.Config{})
			dials.Go(func() {
				_, err := client.Dial(t.Context(), server.DialAddr())
				assert.NoError(t, err)
			})
		}
		dials.Wait()
		assert.EqualValues(t, crowd, admissions.Load())
	})
}

func TestRedialWaitsForAListenerToStartAndToHaveRoom(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		cfg := peer.Config{Certificate: issue(t, nil, "server"), MaxConns: 1}
		addr := serverAddr + "#" + must(peer.Fingerprint(cfg.Certificate))
		results := make(chan *peer.Conn)
		for _, from := range []string{clientAddr, otherAddr} {
			client := w.node(from, peer.Config{})
			go func() { results <- must(client.Redial(t.Context(), addr)) }()
		}
		pass(time.Minute)
		w.node(serverAddr, cfg)
		first := <-results

		pass(time.Minute)
		seen := w.capture()
		pass(time.Minute)
		knocks := 0
		for _, p := range seen.all() {
			if p.Data[0] == byte(handshake.Knock) {
				knocks++
			}
		}
		assert.InDelta(t, 6, knocks, 3, "one every 7.5 to 15 s")

		require.NoError(t, first.Close())
		assert.Less(t, timed(func() { <-results }), 16*time.Second)
	})
}

func TestRedialStopsWhereTimeCannotHelp(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		server, client := w.node(serverAddr, peer.Config{Admit: peer.Password("sesame")}), w.node(clientAddr, peer.Config{})
		_, err := client.Redial(t.Context(), server.DialAddr())
		requireKind(t, err, peer.ErrBadCredentials)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.Equal(t, time.Minute, timed(func() { _, err = client.Redial(ctx, otherAddr) }))
		requireKind(t, err, peer.ErrNoAnswer)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		time.AfterFunc(time.Minute, func() { assert.NoError(t, client.Close()) })
		assert.Equal(t, time.Minute, timed(func() { _, err = client.Redial(t.Context(), otherAddr) }))
		requireKind(t, err, peer.ErrClosed)

		_, err = client.Redial(t.Context(), "localhost:7777") // a closed peer looks nothing up
		requireKind(t, err, peer.ErrClosed)
	})
}

// With no delay, the dialler's hello races with the listener's making of the connection.
func TestAHandshakeOnAnInstantLinkWaitsForNoResend(t *testing.T) {
	simulateSeed(t, 1, netsim.Link{}, func(t *testing.T, w *world) {
		server, client := w.node(serverAddr, peer.Config{}), w.node(clientAddr, peer.Config{})
		for range 40 {
			var up *peer.Conn
			require.Less(t, timed(func() { up, _ = client.connect(server) }), 10*time.Millisecond)
			require.NoError(t, up.Close())
			pass(time.Second)
		}
	})
}
