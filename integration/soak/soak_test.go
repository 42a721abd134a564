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

// short cuts nobody off, since the server would take a whole timeout to notice.
var short = options{
	clients: 12, dials: 12, duration: 4 * time.Second, loss: 0.05, rate: 50, stay: time.Second,
	timeout: 10 * time.Second, linger: 10 * time.Second, players: 0.5, webSocket: 0.25,
}

func TestShortSoakPasses(t *testing.T) { require.NoError(t, soak(short, t.Output())) }

func TestACensusNoticesEachFault(t *testing.T) {
	avatar := func(number, calls int) *Avatar { return &Avatar{Number: number, Calls: calls, Recent: recent(calls)} }
	c := census{Asker: 1, Newest: 3, Calls: map[int]int{1: 4, 3: 7}}
	assert.NoError(t, c.reachedBy([]*Avatar{avatar(1, 4), avatar(3, 8), avatar(4, 0)}), "a client may be ahead")
	for fault, avatars := range map[string][]*Avatar{
		"missing":   {avatar(1, 4)},
		"stale":     {avatar(1, 4), avatar(3, 6)},
		"outlived":  {avatar(1, 4), avatar(2, 0), avatar(3, 7)},
		"twice":     {avatar(1, 4), avatar(1, 4), avatar(3, 7)},
		"never had": {avatar(1, 4), {Number: 3, Calls: 7, Recent: recent(6)}},
	} {
		assert.ErrorContains(t, c.reachedBy(avatars), fault)
	}
}

func TestAPlaceNoticesEachFault(t *testing.T) {
	c := census{Asker: 1, Calls: map[int]int{1: 4}}
	assert.NoError(t, place{number: 1, echoed: 3, sent: 5}.heldIn(c))
	assert.ErrorContains(t, place{number: 2, echoed: 4, sent: 4}.heldIn(c), "has become")
	assert.ErrorContains(t, place{number: 1, echoed: 5, sent: 5}.heldIn(c), "calls ran")
	assert.ErrorContains(t, place{number: 1, echoed: 3, sent: 3}.heldIn(c), "calls ran")
}

func TestWhatAnIdleServerKeepsIsNoticed(t *testing.T) {
	fresh := status{Goroutines: 4, Heap: 1 << 20}
	assert.NoError(t, status{Goroutines: 4, Heap: 2 << 20}.backTo(fresh, 100))
	assert.ErrorContains(t, status{Players: 1}.backTo(fresh, 100), "1 players")
	assert.ErrorContains(t, status{Goroutines: 5}.backTo(fresh, 100), "5 goroutines")
	assert.ErrorContains(t, status{Heap: 4 << 20}.backTo(fresh, 100), "4.0 MiB")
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
	require.NoError(t, short.check())
	for name, spoil := range map[string]func(*options){
		"-clients": func(o *options) { o.clients = 0 },
		"-loss":    func(o *options) { o.loss = 5 },
		"-rate":    func(o *options) { o.rate = 0 },
		"-linger":  func(o *options) { o.linger = time.Second },
		"-cuts":    func(o *options) { o.cuts = 2 },
	} {
		o := short
		spoil(&o)
		assert.ErrorContains(t, o.check(), name)
	}
}
