package main

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	serveIfAsked()
	os.Exit(m.Run())
}

func TestShortSoakPasses(t *testing.T) {
	require.NoError(t, soak(options{clients: 12, dials: 12, duration: 3 * time.Second, loss: 0.05, rate: 50, stay: time.Second}, t.Output()))
}

func TestLedgerNoticesEachFault(t *testing.T) {
	var l ledger
	calls := []call{l.next(), l.next(), l.next(), l.next(), l.next(), l.next()}
	require.NoError(t, l.echoed(calls[0]))
	assert.ErrorContains(t, l.echoed(calls[0]), "repeated")
	require.NoError(t, l.echoed(calls[4]))
	require.NoError(t, l.echoed(calls[3]), "this one is not ordered")
	assert.ErrorContains(t, l.echoed(calls[1]), "reordered")
	calls[5].Data[7]++
	assert.ErrorContains(t, l.echoed(calls[5]), "changed")
	assert.Equal(t, 1, l.missing())
}

func TestGrowthIsToldFromNoise(t *testing.T) {
	assert.NoError(t, flat("its", []int{50 << 20, 52 << 20, 49 << 20, 51 << 20, 70 << 20, 52 << 20}))
	assert.ErrorContains(t, flat("its", []int{50 << 20, 54 << 20, 58 << 20, 62 << 20, 66 << 20, 70 << 20}), "grew")
}

func TestBadOptionsAreNamed(t *testing.T) {
	assert.ErrorContains(t, options{}.check(), "-clients")
	assert.ErrorContains(t, options{clients: 1, dials: 1, duration: time.Minute, stay: time.Second, loss: 5}.check(), "-loss")
	assert.ErrorContains(t, options{clients: 1, dials: 1, duration: time.Minute, stay: time.Second}.check(), "-rate")
}
