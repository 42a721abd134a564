package names

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReceiverTakesAllThatAFullTableGave(t *testing.T) {
	for length, want := range map[int]uint32{8: MaxIndex, 255: MaxBytes / 255} {
		var table Table
		var bound Bound[string]
		name := func(i uint32) string { return fmt.Sprintf("%0*d", length, i) }
		for i := uint32(1); i <= want; i++ {
			require.Equal(t, i, table.Index(name(i)))
			require.True(t, bound.Bind(i, length, new(name(i))))
		}
		assert.Zero(t, table.Index(name(want+1)))
		assert.False(t, bound.Bind(want+1, length, new("")))

		assert.EqualValues(t, 7, table.Index(name(7)))
		assert.Equal(t, name(7), *bound.Get(7))
		for _, free := range []uint32{0, want + 1, 1<<32 - 1} {
			assert.Nil(t, bound.Get(free))
		}
	}
}

func TestEveryChannelDoesNotAmountToAConfirmation(t *testing.T) {
	var known Known
	for channel := range 32 {
		known.Add(MaxIndex, 1<<channel)
	}
	assert.Zero(t, known.Channels(MaxIndex)&Confirmed)
	known.Add(MaxIndex, Confirmed)
	assert.NotZero(t, known.Channels(MaxIndex)&Confirmed)
	assert.Zero(t, known.Channels(MaxIndex-1))
}

func TestImpossibleConfirmationsAreIgnored(t *testing.T) {
	var known Known
	for _, index := range []uint64{0, MaxIndex + 1, 1<<32 + 1} {
		known.Add(index, Confirmed)
	}
	assert.Zero(t, known.Channels(0))
	assert.Zero(t, known.Channels(1))
}
