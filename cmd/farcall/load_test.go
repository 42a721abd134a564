package main

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3"
)

func TestLoadMakesExactlyItsCallsOverEveryConnection(t *testing.T) {
	s := newServer(t)
	var mu sync.Mutex
	sum, conns := 0, map[uint64]bool{}
	s.MustRegister("Count", func(c *rpc3.Caller, n int) {
		mu.Lock()
		defer mu.Unlock()
		sum, conns[c.Conn().ID()] = sum+n, true
	})
	report := decode[loadReport](t, succeeds(t, "load", s.addr, "Count", "-2", "--calls", "300", "--connections", "3", "--concurrency", "1", "--json"))

	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, -600, sum)
	assert.Len(t, conns, 3)
	assert.EqualValues(t, 300, report.Succeeded)
	l := report.Latency
	assert.Positive(t, l["max"])
	assert.IsNonDecreasing(t, []float64{l["min"], l["p50"], l["p90"], l["p99"], l["p99.9"], l["max"]})
}

func TestLoadShowsProgressAndStopsOnTime(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	o := farcall(t, "load", s.addr, "Add", "1", "2", "--duration", "1300ms", "--rate", "10")
	assert.Equal(t, exitOK, o.code)
	assert.Regexp(t, `^\d+s: \d+ succeeded, 0 failed, \d+ calls/s\n`, o.log)
	assert.Regexp(t, `^1[0-3] succeeded and 0 failed in .*\nlatency +min +mean +p50 +p90 +p99 +p99.9 +max\n( +\S+s){7}\n$`, o.out)
}

func TestLoadCountsFailuresByCode(t *testing.T) {
	s := newServer(t)
	var calls atomic.Int64
	s.MustRegister("Flaky", func() error { return []error{nil, errors.Busy, errors.New(hostile), nil}[calls.Add(1)%4] })
	o := farcall(t, "load", s.addr, "Flaky", "--calls", "40")
	assert.Equal(t, exitRemote, o.code)
	assert.Contains(t, o.log, "20 of 40 calls failed")
	assert.Regexp(t, `failed +10 +busy`, o.out)
	assert.Regexp(t, `failed +10 +handler failed`, o.out)
}

func TestLoadStopsWhenNoCallCanSucceed(t *testing.T) {
	s := newServer(t)
	s.MustRegister("Kick", func(c *rpc3.Caller) { c.Conn().Abort(errors.New("go away")) })
	fails(t, exitRemote, "stopped early", "load", s.addr, "Missing")
	fails(t, exitUnreachable, "stopped early", "load", s.addr, "Kick")
}
