package otelfarcall

import (
	"cmp"
	"net"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/farcall/farcall/peer"
)

// serverOf returns the address by which this end dialled conn. It is empty if
// there is no one connection, or if this end accepted it.
func serverOf(conn *peer.Conn) string {
	if conn == nil || !conn.Dialled() {
		return ""
	}
	return conn.DialledAddr()
}

// serverAttributes splits an address. On a network of names, it may have no port.
func serverAttributes(addr string) []attribute.KeyValue {
	if addr == "" {
		return nil
	}
	host, portText, splitErr := net.SplitHostPort(addr)
	port, err := strconv.Atoi(portText)
	if splitErr != nil || err != nil {
		return []attribute.KeyValue{semconv.ServerAddress(addr)}
	}
	// Dial takes an empty host for this machine.
	return []attribute.KeyValue{semconv.ServerAddress(cmp.Or(host, "localhost")), semconv.ServerPort(port)}
}
