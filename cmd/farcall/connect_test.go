package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func add(addr string, flags ...string) []string {
	return append([]string{"call", addr, "Add", "1", "2"}, flags...)
}

func TestAServerMustBePinnedOrSignedOrAcceptedOnPurpose(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"game.example"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	s := serve(t, rpc3.Config{}, peer.Config{Certificate: &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}})

	succeeds(t, add(s.addr)...)
	succeeds(t, add(s.bare, "--insecure")...)
	succeeds(t, add(s.bare, "--ca", ca, "--server-name", "game.example")...)
	fails(t, exitRefused, "--insecure", add(s.bare)...)
	fails(t, exitRefused, "not trusted", add(s.bare, "--ca", ca, "--server-name", "other.example")...)
	fails(t, exitRefused, "wrong fingerprint", add(s.bare+"#"+strings.Repeat("0", 64), "--insecure")...)
	fails(t, exitFailed, "holds no certificate", add(s.bare, "--ca", "main.go")...)
}

func TestCredentialsAndVersionReachTheServer(t *testing.T) {
	s := serve(t, rpc3.Config{}, peer.Config{Admit: peer.Password("sesame"), Version: "1.2"})
	t.Setenv(credentialsVariable, "sesame")
	succeeds(t, add(s.addr, "--version", "1.2")...)
	fails(t, exitRefused, "--version", add(s.addr)...)
	fails(t, exitRefused, "bad credentials", add(s.addr, "--version", "1.2", "--credentials", "barley")...)
	assert.NotContains(t, succeeds(t, "help", "call"), "sesame")
}

func TestASilentAddressIsUnreachable(t *testing.T) {
	mute, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer mute.Close()
	fails(t, exitUnreachable, "no answer", add(mute.LocalAddr().String(), "--timeout", "50ms")...)
}

func TestCertMakesAnIdentityOnceForEitherEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys", "id.pem")
	made := farcall(t, "cert", path)
	assert.Contains(t, made.log, "keep it secret")
	fingerprint := strings.TrimSpace(made.out)
	assert.Equal(t, map[string]any{"path": path, "fingerprint": fingerprint, "created": false},
		decode[map[string]any](t, succeeds(t, "cert", path, "--json")))

	identity, err := peer.LoadOrCreateCertificate(path)
	require.NoError(t, err)
	clients := x509.NewCertPool()
	clients.AddCert(identity.Leaf)
	s := serve(t, rpc3.Config{}, peer.Config{Certificate: identity, ClientCAs: clients})
	succeeds(t, add(s.bare+"#"+fingerprint, "--cert", path)...)
	fails(t, exitRefused, "--cert", add(s.addr)...)
}

func TestCertLeavesOtherFilesAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	require.NoError(t, os.WriteFile(path, []byte("mine"), 0o600))
	fails(t, exitFailed, "want a certificate and its key", "cert", path)
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "mine", string(kept))
}
