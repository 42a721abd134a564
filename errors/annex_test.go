package errors

import (
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/internal/details"
)

var global = Remote{Busy, "F", ""}

func TestAnAnnexBelongsToOneRemoteAndGoesWithIt(t *testing.T) {
	e := &Remote{Busy, "F", ""}
	details.Attach(e, details.Annex{NotRun: true})
	runtime.GC()
	assert.ErrorIs(t, e, details.ErrNotRun)
	assert.Equal(t, global, *e)
	assert.NotErrorIs(t, &global, details.ErrNotRun)

	key := weak.Make(e)
	assert.Eventually(t, func() bool {
		runtime.GC()
		_, kept := annexes.Load(key)
		return !kept
	}, 10*time.Second, time.Millisecond)
}
