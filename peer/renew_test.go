package peer_test

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
)

func TestCertificatesAndRootsAreReplacedWhileConnectionsGoOn(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		old, renewed := issue(t, nil, "old"), issue(t, nil, "renewed")
		server := w.node(serverAddr, peer.Config{Certificate: issue(t, old, "game.test"), ClientCAs: pool(old)})
		client := w.node(clientAddr, peer.Config{Certificate: issue(t, old, "player"), RootCAs: pool(old)})
		open, err := client.Dial(t.Context(), serverAddr)
		require.NoError(t, err)

		cert := issue(t, renewed, "game.test")
		require.NoError(t, server.SetCertificate(cert))
		assert.Equal(t, must(peer.Fingerprint(cert)), server.Fingerprint())
		assert.ErrorContains(t, client.refused(serverAddr, peer.ErrUntrusted), "unknown authority")
		require.NoError(t, client.SetRootCAs(pool(renewed)))
		require.NoError(t, server.SetClientCAs(pool(renewed)))
		assert.ErrorContains(t, client.refused(serverAddr, peer.ErrBadCredentials), "client certificate")
		require.NoError(t, client.SetCertificate(issue(t, renewed, "player")))
		_, err = client.Dial(t.Context(), serverAddr)
		require.NoError(t, err)

		pass(time.Minute)
		assert.NoError(t, open.Context().Err())
	})
}

func TestAFailedRenewalChangesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		root := issue(t, nil, "root")
		server := w.node(serverAddr, peer.Config{ClientCAs: pool(root)})
		before := server.DialAddr()
		mismatched := &tls.Certificate{Certificate: root.Certificate, PrivateKey: issue(t, nil, "other").PrivateKey}
		assert.ErrorContains(t, server.SetCertificate(mismatched), "not the certificate's")
		assert.ErrorContains(t, server.SetCertificate(nil), "nil")
		assert.ErrorContains(t, server.SetClientCAs(nil), "nil")
		assert.ErrorContains(t, server.SetRootCAs(nil), "nil")
		assert.ErrorContains(t, w.node(clientAddr, peer.Config{}).refused(before, peer.ErrBadCredentials), "client certificate")
	})
}
