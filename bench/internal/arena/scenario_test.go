package arena

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheStandardArenaIsAsDescribed(t *testing.T) {
	sc := plan{Setting: Standard, Measured: 1}.script()
	seen := 0
	for _, view := range sc.Views {
		seen += len(view)
	}
	assert.InDelta(t, 144, float64(seen)/1000, 3)
	assert.Len(t, sc.Ticks[0].Moves, 2000)
	assert.Len(t, sc.Ticks[0].Wounds, 100)
	assert.InDelta(t, 0.2, sc.Objects[sc.own[0]].distance(sc.final[sc.own[0]].pose), 0.001)
	assert.InDelta(t, 5000, sc.Movers[1000], 500, "the movers are spread among the objects")
	assert.InDelta(t, 0.2*144*1000, sc.moves(1000, 1), 1500)
}

func TestAClientWithMissingExtraOrStaleObjectsFailsTheCheck(t *testing.T) {
	sc := plan{Setting: Crowded.scaled(0.01), Measured: 1}.script()
	require.NoError(t, sc.check(atEnd, 0, sc.final, false))
	assert.Error(t, sc.check(atEnd, 0, sc.final[1:], false))
	assert.Error(t, sc.check(atEnd, 0, append([]object{{Name: "stranger"}}, sc.final...), false))
	assert.Error(t, sc.check(atEnd, 0, append([]object{sc.Objects[0]}, sc.final[1:]...), false))
}
