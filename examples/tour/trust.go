package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func trust() {
	rpc := rpc3.New(rpc3.Config{})
	listen := func(cfg peer.Config) *peer.Peer { return must(peer.Listen("127.0.0.1:0", rpc, cfg)) }
	dial := func(cfg peer.Config, addr string, opts ...peer.DialOption) error {
		client := must(peer.Client(rpc, cfg))
		defer client.Close()
		_, err := client.Dial(ctx, addr, opts...)
		return err
	}

	// By default a listener makes a new certificate, which a dialler pins.
	server, other := listen(peer.Config{}), listen(peer.Config{})
	defer server.Close()
	defer other.Close()
	fmt.Println("pinned:", dial(peer.Config{}, server.DialAddr()))
	fmt.Println("not pinned:", dial(peer.Config{}, server.Addr().String()))
	err := dial(peer.Config{}, other.Addr().String()+"#"+server.Fingerprint())
	fmt.Println("an impostor is caught:", errors.Is(err, peer.ErrWrongFingerprint))

	// A certificate in a file keeps the fingerprint across restarts.
	dir := must(os.MkdirTemp("", "tour"))
	defer func() { check(os.RemoveAll(dir)) }()
	start := func() (fingerprint string) {
		server := listen(peer.Config{Certificate: must(peer.LoadOrCreateCertificate(filepath.Join(dir, "server.pem")))})
		defer server.Close()
		return server.Fingerprint()
	}
	first, second := start(), start()
	fmt.Println("the fingerprint survives a restart:", first == second)

	// A certificate for a name is verified as TLS would, and needs no pin.
	cert, roots := certificateFor("game.example")
	named := listen(peer.Config{Certificate: cert})
	defer named.Close()
	fmt.Println("own roots:", dial(peer.Config{RootCAs: roots}, named.Addr().String(), peer.ServerName("game.example")))

	// The listener decides who comes in.
	club := listen(peer.Config{Admit: peer.Password("sesame"), Version: "1.2"})
	defer club.Close()
	fmt.Println("right password:", dial(peer.Config{Version: "1.2"}, club.DialAddr(), peer.Credentials("sesame")))
	err = dial(peer.Config{Version: "1.2"}, club.DialAddr(), peer.Credentials("barley"))
	fmt.Println("wrong password refused:", errors.Is(err, peer.ErrBadCredentials))
	err = dial(peer.Config{Version: "1.1"}, club.DialAddr(), peer.Credentials("sesame"))
	fmt.Println("old version refused:", errors.Is(err, peer.ErrWrongVersion))
}

// certificateFor stands in for a certificate authority.
func certificateFor(name string) (*tls.Certificate, *x509.CertPool) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	roots := x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(der)))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, roots
}
