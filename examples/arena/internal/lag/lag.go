// Package lag makes a server's sockets slow and lossy, so that a game on one
// machine feels as it would across the world.
package lag

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"time"
)

const (
	maxDelay = 300 * time.Millisecond
	maxLoss  = 0.2

	packetSize = 1500
	maxQueued  = 4096 // packets in each direction
)

// A Link says what happens to packets, in each direction. The zero Link leaves them alone.
type Link struct {
	Delay time.Duration
	Loss  Share
}

// Check refuses a link that is too bad to connect over.
func (l Link) Check() error {
	if l.Delay < 0 || l.Delay > maxDelay {
		return fmt.Errorf("the delay is %v; want 0 to %v", l.Delay, maxDelay)
	}
	if !(l.Loss >= 0 && l.Loss <= maxLoss) { // which refuses NaN too
		return fmt.Errorf("the loss is %v; want 0 to %v", l.Loss, Share(maxLoss))
	}
	return nil
}

// String is empty for the zero Link.
func (l Link) String() string {
	if l == (Link{}) {
		return ""
	}
	return fmt.Sprintf("%d ms, %v loss", l.Delay.Milliseconds(), l.Loss)
}

// Listen listens on an address for both TCP and UDP, at the far end of the link.
func (l Link) Listen(addr string) (net.Listener, net.PacketConn, error) {
	tcp, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, nil, err
	}
	udp, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, nil, errors.Join(err, tcp.Close())
	}
	if l == (Link{}) {
		return tcp, udp, nil
	}
	return listener{tcp, l}, newPacketConn(udp, l), nil
}

func (l Link) loses() bool { return rand.Float64() < float64(l.Loss) }

// A packet is on its way.
type packet struct {
	data    []byte
	remote  net.Addr
	arrival time.Time
}

func (p packet) await() { time.Sleep(time.Until(p.arrival)) }

// A Share is a fraction. As a flag, it takes "5%" or "0.05".
type Share float64

func (s Share) String() string { return fmt.Sprintf("%.4g%%", float64(s)*100) }

// Set implements flag.Value.
func (s *Share) Set(text string) error {
	digits, percent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return errors.New("want a share such as 5% or 0.05")
	}
	if percent {
		share /= 100
	}
	*s = Share(share)
	return nil
}
