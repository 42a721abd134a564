package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/farcall/farcall/cmd/farcall/internal/cmdline"
	"github.com/farcall/farcall/cmd/farcall/internal/relay"
)

var proxyCommand = command{
	name: "proxy", params: "ADDR",
	summary: "relay a server over a slow and lossy link",
	details: `Proxy relays UDP packets between clients and the server at ADDR, and gives each
client a bad link of its own. The settings apply to each direction, so
--delay 50ms adds 100ms to a round trip. Packets stay encrypted, and clients use
the server's own fingerprint. It runs until it is interrupted.`,
	setup: func(flags *flag.FlagSet) action {
		p := &proxy{seed: 1, cfg: relay.Config{MaxClients: 256}}
		link := &p.cfg.Link
		flags.StringVar(&p.listen, "listen", "127.0.0.1:7778", "take clients at this `ADDR`")
		flags.Var(cmdline.Duration(&link.Delay, 0, 10*time.Second), "delay", "delay each packet by this `TIME`")
		flags.Var(cmdline.Duration(&link.Jitter, 0, 10*time.Second), "jitter", "delay it by up to this `TIME` more")
		flags.Var(cmdline.Fraction(&link.Loss), "loss", "lose this `SHARE` of packets, such as 5% or 0.05")
		flags.Var(cmdline.Duration(&link.Burst, 0, time.Minute), "burst", "gather the loss into outages of this `TIME`")
		flags.Var(cmdline.Fraction(&link.Duplicate), "duplicate", "deliver this `SHARE` of packets twice")
		flags.Var(cmdline.Fraction(&link.Reorder), "reorder", "let later packets pass this `SHARE` of them")
		flags.Var(cmdline.Int(&p.kilobits, 1, maxCount/1000), "bandwidth", "carry at most `N` kbit/s (default no limit)")
		flags.Var(cmdline.Int(&p.seed, 0, maxCount), "seed", "start the random choices from `N`")
		flags.Var(cmdline.Int(&p.cfg.MaxClients, 1, 4096), "max-clients", "relay up to `N` clients at once")
		return p.run
	},
}

type proxy struct {
	listen         string
	kilobits, seed int
	cfg            relay.Config
}

type proxyEvent struct {
	Event string `json:"event"`
	Addr  string `json:"addr,omitempty"`
	*relay.Stats
}

func (p *proxy) run(ctx context.Context, e *env, args []string) error {
	hostPort, pin, err := splitAddress(args[0])
	if err != nil {
		return err
	}
	if p.cfg.Link.Burst > 0 && p.cfg.Link.Loss == 0 {
		return usagef("--burst needs --loss")
	}
	server, err := resolveServer(hostPort)
	if err != nil {
		return err
	}
	local, err := net.ResolveUDPAddr("udp", p.listen)
	if err != nil {
		return usagef("--listen: %w", err)
	}
	if leadsTo(server, local) {
		return usagef("the proxy at %s would relay to itself; give --listen another port", p.listen)
	}
	front, err := listenUDP(local)
	if err != nil {
		return err
	}

	announce := func(event proxyEvent, format string, args ...any) {
		if e.json {
			e.out.JSON(event)
		} else {
			e.out.Linef(format, args...)
		}
	}
	addr := front.LocalAddr().String()
	if pin != "" {
		addr += "#" + pin
	}
	announce(proxyEvent{Event: "listening", Addr: addr}, "relaying to %v; dial %s", server, addr)

	cfg := p.cfg
	cfg.Server, cfg.Seed, cfg.Link.Bandwidth = server, uint64(p.seed), p.kilobits*1000
	cfg.Open = func() (relay.Socket, error) {
		if server.Addr().IsLoopback() { // then no other machine need reach the socket
			return listenUDP(&net.UDPAddr{IP: loopbackLike(server.Addr()).AsSlice()})
		}
		return listenUDP(nil)
	}
	cfg.OnClient = func(client netip.AddrPort, came bool) {
		event := proxyEvent{Event: "left", Addr: client.String()}
		if came {
			event.Event = "came"
		}
		announce(event, "%s %s", event.Addr, event.Event)
	}
	s := relay.Run(ctx, front, cfg)
	announce(proxyEvent{Event: "stopped", Stats: &s}, "clients: %d; packets: %d received, %d forwarded, %d lost on the link, %d shed",
		s.Clients, s.Received, s.Forwarded, s.Lost, s.Shed)
	return nil
}

func listenUDP(addr *net.UDPAddr) (*net.UDPConn, error) {
	conn, err := net.ListenUDP("udp", addr)
	if err == nil {
		// A small buffer would add loss that nobody asked for. The system may grant less.
		_ = conn.SetReadBuffer(4 << 20)
	}
	return conn, err
}

// resolveServer takes no host, or the unspecified one, for this machine, as a dialler does.
func resolveServer(hostPort string) (netip.AddrPort, error) {
	resolved, err := net.ResolveUDPAddr("udp", hostPort)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("the server's address: %w", err)
	}
	ip := resolved.AddrPort().Addr().Unmap()
	if !ip.IsValid() || ip.IsUnspecified() {
		ip = loopbackLike(ip)
	}
	return netip.AddrPortFrom(ip, resolved.AddrPort().Port()), nil
}

func loopbackLike(ip netip.Addr) netip.Addr {
	if ip.Is6() {
		return netip.IPv6Loopback()
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// leadsTo reports whether a packet for server would plainly arrive at local.
func leadsTo(server netip.AddrPort, local *net.UDPAddr) bool {
	everywhere := local.IP == nil || local.IP.IsUnspecified()
	return int(server.Port()) == local.Port && (local.IP.Equal(server.Addr().AsSlice()) || everywhere && server.Addr().IsLoopback())
}
