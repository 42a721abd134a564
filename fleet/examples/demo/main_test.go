package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRoomsSpreadAndAServerLeaves(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var out strings.Builder
	require.NoError(t, run(ctx, &out))
	scenes := strings.Split(out.String(), "\n\n")
	require.Len(t, scenes, 4)
	assert.Regexp(t, `amber .*#\n  birch .*#\n  cedar .*#$`, scenes[1])
	assert.Regexp(t, `amber .*#\n  birch .*#$`, scenes[2])
}
