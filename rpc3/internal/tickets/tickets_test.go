package tickets_test

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/rpc3/internal/tickets"
)

func TestATableAgreesWithAMapAndNeverRepeatsANumber(t *testing.T) {
	var table tickets.Table[int]
	model, last := map[uint64]*int{}, uint64(0)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		for range random.IntN(500) {
			v := new(int)
			number := table.Add(v)
			require.Greater(t, number, last)
			model[number], last = v, number
		}
		for range 2000 {
			number := random.Uint64N(last + 2000) // kept, taken, skipped or not yet given
			require.Same(t, model[number], table.Take(number))
			delete(model, number)
		}
		require.Nil(t, table.Take(0))
		require.Equal(t, len(model), table.Len())
		require.True(t, maps.Equal(model, maps.Collect(table.All())))
		if round%20 == 19 {
			for number, v := range table.All() {
				require.Same(t, v, table.Take(number))
			}
			require.Zero(t, table.Len())
			clear(model)
		}
	}
}
