package peer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/peer"
)

func TestANilDialOptionIsAnError(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		server, client := w.node(serverAddr, peer.Config{}), w.node(clientAddr, peer.Config{})
		_, err := client.Dial(t.Context(), server.DialAddr(), nil)
		assert.ErrorContains(t, err, "an option is nil")
		_, err = client.Redial(t.Context(), server.DialAddr(), nil)
		assert.ErrorContains(t, err, "an option is nil")
	})
}
