//go:build !js

package web_test

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func TestAWebConnectionIsAnOrdinaryOne(t *testing.T) {
	onBoth(t, func(t *testing.T, over peer.Carrier) {
		s := newScene(t, setup{})
		c, conn := s.connect(over)
		c.requireWorks()
		time.Sleep(30 * time.Second)
		for _, end := range []*peer.Conn{c.Conn, conn} {
			assert.Equal(t, over, end.Carrier())
			assert.InDelta(t, 2*delay, end.RTT(), float64(2*time.Millisecond))
			assert.InDelta(t, 0, end.ClockOffset(), float64(2*time.Millisecond))
			assert.LessOrEqual(t, end.Silence(), time.Second)
			assert.Zero(t, end.Stats().PacketsLost)
			assert.Less(t, end.Stats().PacketsSent, uint64(80), "an idle connection is quiet")
		}
		assert.Equal(t, c.host, conn.RemoteAddr().(*net.UDPAddr).IP.String())

		native, _ := s.connect(peer.UDP)
		assert.Equal(t, peer.UDP, native.Carrier())
	})
}

func TestLargeMessagesCrossALossyPath(t *testing.T) {
	onBoth(t, func(t *testing.T, over peer.Carrier) {
		s := newScene(t, setup{})
		s.rpc.MustRegister("Echo", func(b []byte) []byte { return b })
		s.network.SetLink(netsim.Link{Delay: delay, Loss: 0.05})
		c, _ := s.connect(over)
		sent, start := bytes.Repeat([]byte("0123456789"), 100_000), time.Now()
		got, err := rpc3.Invoke[[]byte](t.Context(), c.rpc.To(c.Conn), "Echo", sent)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(sent, got))
		assert.Less(t, time.Since(start), 5*time.Second)
		t.Log(time.Since(start))
	})
}

func TestARefusalSaysWhy(t *testing.T) {
	onBoth(t, func(t *testing.T, over peer.Carrier) {
		long := strings.Repeat("p", 8<<10)
		s := newScene(t, setup{peer: peer.Config{Admit: peer.Password(long), MaxConns: 1}})
		first, second := s.newClient(rpc3.Config{}), s.newClient(rpc3.Config{})
		require.ErrorIs(t, first.dial(over, peer.Credentials("wrong")), peer.ErrBadCredentials)
		require.NoError(t, first.dial(over, peer.Credentials(long)))
		require.ErrorIs(t, second.dial(over, peer.Credentials(long)), peer.ErrFull)

		require.NoError(t, s.server.Ban(netip.MustParsePrefix(first.host+"/32"), time.Hour))
		require.ErrorIs(t, causeOf(t, first.Conn), peer.ErrBanned)
		require.ErrorIs(t, first.dial(over, peer.Credentials(long)), peer.ErrBanned)
		require.NoError(t, second.dial(over, peer.Credentials(long)))
	})
}

func TestAbandonedAdmissionsLeaveRoomForNativeOnes(t *testing.T) {
	onBoth(t, func(t *testing.T, over peer.Carrier) {
		const slots = 4
		done := make(chan struct{})
		defer close(done)
		var stuck atomic.Int32
		s := newScene(t, setup{peer: peer.Config{MaxHandshakes: slots, Admit: func(_ context.Context, a peer.Applicant) (any, error) {
			if a.Credentials == "slow" { // like a password's hash, it pays no heed to its context
				stuck.Add(1)
				<-done
			}
			return nil, nil
		}}})
		for range slots {
			require.Error(t, s.newClient(rpc3.Config{}).dial(over, peer.Credentials("slow")))
			time.Sleep(3 * time.Second)
		}
		assert.EqualValues(t, slots/2, stuck.Load())
		s.connect(peer.UDP)
	})
}

func TestCloseDeliversWhatIsQueuedAndThenTheReason(t *testing.T) {
	onBoth(t, func(t *testing.T, over peer.Carrier) {
		s := newScene(t, setup{})
		c, conn := s.connect(over)
		s.network.SetLink(netsim.Link{Delay: delay, Loss: 0.05})
		var got atomic.Int32
		c.rpc.MustRegister("Note", func(string) { got.Add(1) })
		for range 200 {
			require.NoError(t, s.rpc.To(conn).Call("Note", strings.Repeat("n", 500)))
		}
		require.NoError(t, conn.CloseWithReason("closing time"))
		cause := causeOf(t, c.Conn)
		require.ErrorIs(t, cause, peer.ErrClosedByRemote)
		require.ErrorContains(t, cause, "closing time")
		time.Sleep(time.Second)
		assert.EqualValues(t, 200, got.Load())
	})
}

func TestAShortOutageLosesNothingAndALongOneEndsTheConnection(t *testing.T) {
	onBoth(t, func(t *testing.T, over peer.Carrier) {
		s := newScene(t, setup{})
		c, conn := s.connect(over)
		arrived := make(chan time.Time, 1)
		c.rpc.MustRegister("Note", func() { arrived <- time.Now() })
		s.cut(true)
		require.NoError(t, s.rpc.To(conn).Call("Note"))
		time.Sleep(3 * time.Second)
		assert.GreaterOrEqual(t, conn.Silence(), 3*time.Second-delay)
		s.cut(false)
		healed := time.Now()
		assert.Less(t, (<-arrived).Sub(healed), 500*time.Millisecond)
		c.requireWorks()

		s.cut(true)
		require.ErrorIs(t, causeOf(t, conn), peer.ErrTimeout)
		require.ErrorIs(t, causeOf(t, c.Conn), peer.ErrTimeout)
	})
}

func TestAServerThatShutsDownAdmitsNobody(t *testing.T) {
	onBoth(t, func(t *testing.T, over peer.Carrier) {
		s := newScene(t, setup{})
		c, _ := s.connect(over)
		require.NoError(t, s.server.Shutdown(context.Background()))
		require.ErrorIs(t, causeOf(t, c.Conn), peer.ErrClosedByRemote)
		want := map[peer.Carrier]error{peer.WebRTC: peer.ErrNoAnswer, peer.WebSocket: peer.ErrNotAccepting}
		require.ErrorIs(t, c.dial(over), want[over])
	})
}
