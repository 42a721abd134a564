package compat

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func init() {
	buy = func(c *rpc3.Caller) error {
		err := c.SetReplyHeader("k", "v")
		if released := c.Conn().Identity() == "released"; released != errors.Is(err, peer.ErrWrongVersion) {
			return errors.Join(errors.New("the reply header fared wrongly"), err)
		}
		return errors.WithDetail(outOfStock, time.Minute)
	}
	dialUntilShutdown = poolUntilShutdown
}

func poolUntilShutdown(t *testing.T) {
	calls := rpc3.New(rpc3.Config{})
	pool, err := rpc3.NewPool(calls, newClient(t, calls), rpc3.PoolConfig{
		Resolve: rpc3.ResolveList(*serverAddr), DialOptions: []peer.DialOption{peer.Credentials("I am " + *role)}, MaxAttempts: 1,
	})
	require.NoError(t, err)
	defer pool.Close()
	_, err = tryInvoke[bool](t, pool.Target(), "Missing")
	require.ErrorIs(t, err, errors.FunctionNotRegistered)
	current := transport.Of(pool.Conns()[0]).WireVersion() >= 2
	assert.Equal(t, current, errors.Is(err, rpc3.ErrNotRun))
	_, err = tryInvoke[bool](t, pool.Target(), "Buy")
	_, detailed := errors.Detail[time.Duration](err)
	assert.ErrorIs(t, err, outOfStock)
	assert.Equal(t, current, detailed)

	holding, release := context.WithCancel(t.Context())
	held := make(chan error, 1)
	require.NoError(t, rpc3.InvokeAsync(holding, pool.Target(), "Hold", func(_ struct{}, err error) { held <- err }))
	for len(pool.Conns()) > 0 { // until the server has begun to shut down, and the pool has noticed
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		_, err := rpc3.Invoke[bool](ctx, pool.Target(), "Buy")
		cancel()
		if errors.Is(err, errors.Busy) && !current {
			assert.NotErrorIs(t, err, rpc3.ErrNotRun)
		}
	}
	release()
	assert.ErrorIs(t, receive(t, held), context.Canceled, "the pool left a server that was still running")
}
