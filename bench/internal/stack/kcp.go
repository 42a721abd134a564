package stack

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/xtaci/kcp-go/v5"

	"github.com/farcall/farcall/netsim"
)

// kcp-go in its fastest documented mode, without congestion control, and with
// AES-GCM under a shared key.
var (
	// KCP sends each write and each acknowledgement at once.
	KCP = kcpTransport(0, false)
	// KCPWithFEC is KCP with two parity packets for every two of data.
	KCPWithFEC = kcpTransport(2, false)
	// KCPBatched lets writes and acknowledgements share packets, for throughput.
	KCPBatched = kcpTransport(0, true)
)

// useVirtualClock replaces the timer goroutines that kcp-go starts with the
// process by one inside the synctest bubble. That scheduler runs tasks up to 5 ms
// early and spins until a retransmission is due, which would stop virtual time
// for good, so one more task makes each turn last a millisecond: the resolution
// of KCP's clock.
var useVirtualClock = sync.OnceFunc(func() {
	kcp.SystemTimedSched = kcp.NewTimedSched(1)
	var pace func()
	pace = func() {
		time.Sleep(time.Millisecond)
		kcp.SystemTimedSched.Put(pace, time.Now())
	}
	pace()
})

func kcpTransport(shards int, batched bool) Transport {
	prepare := func(socket net.PacketConn) (kcp.BlockCrypt, error) {
		if _, simulated := socket.(*netsim.Conn); simulated {
			useVirtualClock()
		}
		return kcp.NewAESGCMCrypt(make([]byte, 16))
	}
	tuned := func(s *kcp.UDPSession) *kcp.UDPSession {
		s.SetNoDelay(1, 10, 2, 1)
		s.SetWindowSize(1024, 1024)
		s.SetACKNoDelay(!batched)
		s.SetWriteDelay(batched)
		s.SetStreamMode(batched) //nolint:staticcheck // deprecated, but nothing else merges small writes
		return s
	}
	return Transport{
		listen: func(socket net.PacketConn, serve func(io.ReadWriter)) error {
			block, err := prepare(socket)
			if err != nil {
				return err
			}
			l, err := kcp.ServeConn(block, shards, shards, socket)
			if err != nil {
				return err
			}
			go each(l.AcceptKCP, func(s *kcp.UDPSession) { go serve(tuned(s)) })
			return nil
		},
		dial: func(socket net.PacketConn, server net.Addr) (io.ReadWriter, error) {
			block, err := prepare(socket)
			if err != nil {
				return nil, err
			}
			s, err := kcp.NewConn2(server, block, shards, shards, socket)
			if err != nil {
				return nil, err
			}
			return tuned(s), nil
		},
	}
}
