package main

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/health"
)

func TestHealthSucceedsOnlyWhileTheServersCheckPasses(t *testing.T) {
	s := newServer(t)
	fails(t, exitRemote, healthHint, "health", s.addr)

	var sick atomic.Bool
	_, err := health.Register(s.RPC, s.peer, func(context.Context) error {
		if sick.Load() {
			return errors.New("no database" + hostile)
		}
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, "healthy\n", succeeds(t, "health", s.addr))
	assert.JSONEq(t, `{"healthy":true}`, succeeds(t, "health", s.addr, "--json"))
	sick.Store(true)
	fails(t, exitRemote, "no database", "health", s.addr)
}
