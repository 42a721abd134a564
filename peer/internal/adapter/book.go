package adapter

import (
	"crypto/sha256"
	"net"
	"net/netip"
	"reflect"
	"sync"

	"github.com/farcall/farcall/peer/internal/socket"
)

// maxRemembered bounds each of a Book's two generations. A connection's every packet renews its entry.
const maxRemembered = 32 << 10

// standIns holds the IP addresses that stand for names. It is reserved (RFC 4291), so no host has one.
var standIns = netip.MustParsePrefix("100::/8")

// A Book translates between a packet conn's own addresses and IP addresses, so
// that the conn is handed back the very values that it gave. It is safe for
// concurrent use. A nil Book is that of a UDP socket.
type Book struct {
	local net.Addr
	named bool

	mu           sync.Mutex
	newer, older map[netip.AddrPort]net.Addr
}

func newBook(local net.Addr) *Book {
	b := &Book{local: local}
	if local != nil {
		host, _, splitErr := net.SplitHostPort(local.String())
		_, ipErr := netip.ParseAddr(host)
		b.named = splitErr != nil || host != "" && ipErr != nil
	}
	return b
}

// Resolve returns what stands for a name that is to be dialled. It returns false
// if the conn is on an IP network, where a name is a host's.
func (b *Book) Resolve(name string) (netip.AddrPort, bool) {
	if b == nil || !b.named {
		return netip.AddrPort{}, false
	}
	key := keyOf(name)
	if standIns.Contains(key.Addr()) && b.lookup(key) == nil {
		b.remember(b.addrOf(name, namedAddr{b.local.Network(), name}))
	}
	return key, true
}

// Addr returns the address as the application knows it: a *net.UDPAddr, unless it stands for a name.
func (b *Book) Addr(key netip.AddrPort) net.Addr {
	if b != nil && standIns.Contains(key.Addr()) {
		if addr := b.lookup(key); addr != nil {
			return addr
		}
	}
	return net.UDPAddrFromAddrPort(key)
}

func keyOf(name string) netip.AddrPort {
	if key, err := netip.ParseAddrPort(name); err == nil {
		return socket.Canonical(key)
	}
	sum := sha256.Sum256([]byte(name))
	sum[0] = standIns.Addr().As16()[0]
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(sum[:])), 1)
}

func (b *Book) remember(addr net.Addr) netip.AddrPort {
	key := keyOf(addr.String())
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.newer == nil || len(b.newer) == maxRemembered {
		b.newer, b.older = map[netip.AddrPort]net.Addr{}, b.newer
	}
	b.newer[key] = addr
	return key
}

func (b *Book) lookup(key netip.AddrPort) net.Addr {
	b.mu.Lock()
	defer b.mu.Unlock()
	if addr, ok := b.newer[key]; ok {
		return addr
	}
	return b.older[key]
}

// find returns what the conn's WriteTo takes for key, or nil for a name that has been forgotten.
func (b *Book) find(key netip.AddrPort, udp *net.UDPAddr) net.Addr {
	if addr := b.lookup(key); addr != nil || standIns.Contains(key.Addr()) {
		return addr
	}
	if _, plain := b.local.(*net.UDPAddr); plain {
		return udp
	}
	return b.addrOf(key.String(), udp)
}

// addrOf makes an address of the conn's own type, if that takes no more than its text.
func (b *Book) addrOf(text string, otherwise net.Addr) net.Addr {
	if unix, ok := b.local.(*net.UnixAddr); ok && unix != nil {
		return &net.UnixAddr{Net: unix.Net, Name: text}
	}
	if local := reflect.ValueOf(b.local); local.Kind() == reflect.String {
		addr, _ := reflect.TypeAssert[net.Addr](reflect.ValueOf(text).Convert(local.Type()))
		return addr
	}
	return otherwise
}

type namedAddr struct{ network, name string }

func (a namedAddr) Network() string { return a.network }
func (a namedAddr) String() string  { return a.name }
