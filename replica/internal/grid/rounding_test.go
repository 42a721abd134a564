package grid_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/replica/internal/grid"
)

func TestAPointThatLeavesAlongTheEdgeOfAViewsReachIsSeenToLeave(t *testing.T) {
	g := grid.New(8, 0.25, func(int, int) {})
	g.Look(0, 10, 0, 8) // reaches exactly to x = 0, where a cell ends
	g.Move(0, 10, 0)
	require.True(t, g.Near(0, 0))
	g.Move(0, -1e-17, 0) // in the next cell, at a distance that rounds to 10
	g.Move(0, -100, 0)
	assert.False(t, g.Near(0, 0))
}
