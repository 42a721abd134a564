// Package stack fits each library to the workloads' interfaces. Farcall has its
// defaults; a rival has the settings that its documentation offers for speed.
package stack

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"time"

	"github.com/farcall/farcall/bench/internal/harness"
)

const (
	loopback     = "127.0.0.1:0"
	socketBuffer = 4 << 20
	window       = 8 << 20 // for flow control: more than any workload leaves unread
	protocol     = "bench"
)

// udpSocket opens a loopback socket with room for a burst.
func udpSocket() (*net.UDPConn, error) {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	return conn, errors.Join(conn.SetReadBuffer(socketBuffer), conn.SetWriteBuffer(socketBuffer))
}

// serverTLS returns a configuration with a new self-signed certificate.
func serverTLS() *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	harness.Check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	harness.Check(err)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		NextProtos:   []string{protocol},
	}
}

// clientTLS trusts any server: it only dials ours, and no handshake is timed.
func clientTLS() *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, NextProtos: []string{protocol}}
}

// each calls handle with all that next returns. The process ends before any
// connection does, so an error fails the sample.
func each[T any](next func() (T, error), handle func(T)) {
	for {
		v, err := next()
		if err != nil {
			harness.Fail(err)
		}
		handle(v)
	}
}
