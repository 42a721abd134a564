package netsim_test

import (
	"net/netip"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
)

func TestListenPicksFreePortsAndRefusesBadAddresses(t *testing.T) {
	n := netsim.New(1, netsim.Link{})
	listen(t, n, "10.0.0.1:49152")
	assert.Equal(t, "10.0.0.1:49153", listen(t, n, "10.0.0.1:0").LocalAddr().String())

	_, err := n.Listen("[::ffff:10.0.0.1]:49153")
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	for _, addr := range []string{":7777", "0.0.0.0:1", "localhost:1", "10.0.0.1", "255.255.255.255:1", "[ff02::1]:1"} {
		_, err := n.Listen(addr)
		assert.ErrorContains(t, err, addr)
	}
}

func TestTheMostSpecificPathAppliesInOneDirection(t *testing.T) {
	withPair(t, netsim.Link{Delay: ms}, func(t *testing.T, n *netsim.Network, a, b *socket) {
		expect := func(forth, back time.Duration) {
			t.Helper()
			a.send(b.addr(), 1, 0)
			b.send(a.addr(), 1, 0)
			assert.Equal(t, []time.Duration{forth, back}, append(b.delays(), a.delays()...))
		}
		expect(ms, ms)
		n.SetPath("10.0.0.1", netsim.Any, netsim.Link{Delay: 2 * ms})
		expect(2*ms, ms)
		n.SetPath(netsim.Any, "10.0.0.2", netsim.Link{Delay: 3 * ms})
		expect(3*ms, ms)
		n.SetPath("10.0.0.1:99", "10.0.0.2", netsim.Link{Delay: 4 * ms})
		n.SetLink(netsim.Link{Delay: 5 * ms})
		expect(4*ms, 5*ms)
		n.SetPath("10.0.0.1", "10.0.0.2", netsim.Link{})
		expect(0, 5*ms)
	})
}

func TestAPartitionCutsBothDirectionsUntilHealed(t *testing.T) {
	for other, bystanderHears := range map[string]int{"10.0.0.2": 1, netsim.Any: 0} {
		withPair(t, netsim.Link{}, func(t *testing.T, n *netsim.Network, a, b *socket) {
			bystander := open(t, n, "10.0.0.3:1")
			n.Partition("10.0.0.1", other)
			a.send(b.addr(), 1, 0)
			b.send(a.addr(), 1, 0)
			a.send(bystander.addr(), 1, 0)
			n.Heal(other, "10.0.0.1")
			a.send(b.addr(), 1, 0)
			b.send(a.addr(), 1, 0)
			assert.Equal(t, []int{2}, b.numbers())
			assert.Equal(t, []int{1}, a.numbers())
			assert.Len(t, bystander.arrivals(), bystanderHears)
			assert.EqualValues(t, 3-bystanderHears, n.Stats().Blocked)
		})
	}
}

func TestAPacketGoesToWhoeverHasTheAddressWhenItArrives(t *testing.T) {
	withPair(t, netsim.Link{Delay: 10 * ms}, func(t *testing.T, n *netsim.Network, a, b *socket) {
		a.send(b.addr(), 1, ms)
		require.NoError(t, b.Close())
		restarted := open(t, n, "10.0.0.2:1")
		require.NoError(t, a.Close())
		assert.Equal(t, []int{0}, restarted.numbers())
	})
}

func TestRebindChangesTheAddressBothWays(t *testing.T) {
	withPair(t, netsim.Link{Delay: 10 * ms}, func(t *testing.T, n *netsim.Network, a, b *socket) {
		b.send(a.addr(), 1, ms)
		require.ErrorIs(t, a.Rebind("10.0.0.2:1"), syscall.EADDRINUSE)
		require.NoError(t, a.Rebind("10.9.9.9:5"))
		a.send(b.addr(), 1, 0)
		b.send(a.addr(), 1, 0)
		assert.Equal(t, "10.9.9.9:5", b.arrivals()[0].from.String())
		assert.Equal(t, []int{1}, a.numbers())
		assert.EqualValues(t, 1, n.Stats().Unreachable)
	})
}

func TestABroadcastReachesOnePortInOneIPVersion(t *testing.T) {
	withPair(t, netsim.Link{}, func(t *testing.T, n *netsim.Network, a, b *socket) {
		otherPort, six := open(t, n, "10.0.0.3:2"), open(t, n, "[fd00::1]:1")
		otherPort.send(netip.MustParseAddrPort("255.255.255.255:1"), 1, 0)
		open(t, n, "[fd00::2]:2").send(netip.MustParseAddrPort("[ff02::1%eth0]:1"), 2, 0)
		assert.Equal(t, []int{0}, a.numbers())
		assert.Equal(t, []int{0}, b.numbers())
		assert.Equal(t, []int{0, 1}, six.numbers())
		assert.Empty(t, otherPort.numbers())
	})
}

func TestATapDropsCorruptsAndReplays(t *testing.T) {
	withPair(t, netsim.Link{Delay: ms}, func(t *testing.T, n *netsim.Network, a, b *socket) {
		forged := netip.MustParseAddrPort("192.0.2.1:9")
		n.SetTap(func(p netsim.Packet) bool {
			switch p.Data[3] {
			case 0:
				return false
			case 1:
				p.From = forged
				n.Inject(p)
				p.Data[3] = 77
			}
			return true
		})
		a.send(b.addr(), 2, 0)
		n.SetTap(nil)
		a.next = 0
		a.send(b.addr(), 1, 0)

		got := b.arrivals()
		require.Len(t, got, 3)
		assert.Equal(t, []int{1, 77, 0}, []int{got[0].number, got[1].number, got[2].number})
		assert.Equal(t, forged, got[0].from)

		b.send(forged, 1, 0)
		assert.EqualValues(t, 1, n.Stats().Unreachable)
	})
}

func TestClosingTheLastConnDropsWhatIsInFlight(t *testing.T) {
	withPair(t, netsim.Link{Delay: time.Second}, func(t *testing.T, n *netsim.Network, a, b *socket) {
		a.send(b.addr(), 3, 0)
		require.NoError(t, a.Close())
		require.NoError(t, b.Close())
		assert.EqualValues(t, 3, n.Stats().Unreachable)
		assert.Empty(t, open(t, n, "10.0.0.2:1").arrivals())
	})
}

func BenchmarkPacket(b *testing.B) {
	n := netsim.New(1, netsim.Link{})
	c, err := n.Listen("10.0.0.1:1")
	require.NoError(b, err)
	defer c.Close()
	self, buf := netip.MustParseAddrPort("10.0.0.1:1"), make([]byte, 1200)
	for b.Loop() {
		_, _ = c.WriteToUDPAddrPort(buf, self)
		_, _, _ = c.ReadFromUDPAddrPort(buf)
	}
	require.EqualValues(b, b.N, n.Stats().Delivered)
}
