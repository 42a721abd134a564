package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCallsCrossTheProxyAndFeelItsDelay(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	proxy := start(t, "proxy", s.addr, "--listen", "127.0.0.1:0", "--delay", "10ms", "--jitter", "1ms", "--duplicate", "100%", "--json")
	addr := decode[proxyEvent](t, proxy.line()).Addr

	call := start(t, add(addr, "--json")...)
	assert.Equal(t, "came", decode[proxyEvent](t, proxy.line()).Event)
	got := decode[map[string]float64](t, call.wait().out)
	assert.Equal(t, 3.0, got["result"])
	assert.GreaterOrEqual(t, got["time_ms"], 20.0)

	proxy.interrupt()
	o := proxy.wait()
	assert.Equal(t, exitOK, o.code)
	stopped := decode[proxyEvent](t, o.out)
	assert.EqualValues(t, 1, stopped.Clients)
	assert.Greater(t, stopped.Forwarded, stopped.Received)
}

func TestAProxyThatLosesEverythingLetsNothingThrough(t *testing.T) {
	s := newServer(t)
	proxy := start(t, "proxy", s.addr, "--listen", "127.0.0.1:0", "--loss", "1", "--json")
	fails(t, exitUnreachable, "no answer", add(decode[proxyEvent](t, proxy.line()).Addr, "--timeout", "100ms")...)
	proxy.line()
	proxy.interrupt()
	stopped := decode[proxyEvent](t, proxy.wait().out)
	assert.Positive(t, stopped.Lost)
	assert.Zero(t, stopped.Forwarded)
}
