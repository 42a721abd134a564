package main

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/examples/internal/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func TestTheClientMovesToTheReplicaThatIsLeft(t *testing.T) {
	key := filepath.Join(t.TempDir(), "shop.pem")
	first := exampletest.Start(t, "serve", "127.0.0.1:0", key)
	firstAddr := first.Expect(`serving at (\S+)\n`)[1]
	second := exampletest.Start(t, "serve", "127.0.0.1:0", key)
	secondAddr := second.Expect(`serving at (\S+)\n`)[1]

	probe, err := http.Get(second.Expect(`health at (\S+)\n`)[1])
	require.NoError(t, err)
	require.NoError(t, probe.Body.Close())
	assert.Equal(t, http.StatusOK, probe.StatusCode)

	client := exampletest.Start(t, "shop", firstAddr, secondAddr)
	first.Expect(`sold \d of "sword" to "ada"\n`)
	first.Interrupt()
	assert.Zero(t, first.Wait())
	client.Expect(`wanted 4, but only 3 are left\n`)
	host, _, _ := strings.Cut(secondAddr, "#")
	client.Expect(`bought 1 for 50 from "` + host)
	client.Interrupt()
	assert.Zero(t, client.Wait())
	assert.NotContains(t, client.Output(), "bought:")
}
