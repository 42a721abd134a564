package flight_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/replica/internal/flight"
)

type fates struct{ applied, lost []uint64 }

func (f *fates) Applied(u *flight.Update) { f.applied = append(f.applied, u.Version) }
func (f *fates) Lost(u *flight.Update)    { f.lost = append(f.lost, u.Version) }

func send(log *flight.Log, n int, f *fates) {
	for range n {
		log.Add(log.Last()+1, 0, time.Time{}, f)
	}
}

func TestAGapIsALossAndALateAcknowledgementStillCounts(t *testing.T) {
	var log flight.Log
	var w flight.Window
	var f fates
	send(&log, 6, &f)
	for _, n := range []uint64{1, 4, 3} {
		w.Add(n)
	}
	log.Acknowledge(w, time.Time{}, &f)
	log.Acknowledge(w, time.Time{}, &f)
	assert.Equal(t, fates{applied: []uint64{1, 3, 4}, lost: []uint64{2}}, f)

	log.Expire(time.Time{}.Add(time.Second), 0, &f)
	assert.True(t, log.Idle())
	w.Add(6)
	log.Acknowledge(w, time.Time{}, &f)
	assert.Equal(t, fates{applied: []uint64{1, 3, 4, 6}, lost: []uint64{2, 5, 6}}, f)
}

func TestTheOldestUpdateMakesWayWhenNoneIsAcknowledged(t *testing.T) {
	var log flight.Log
	var f fates
	send(&log, 1026, &f)
	log.Acknowledge(flight.Window{Latest: 3, Earlier: 0b11}, time.Time{}, &f)
	assert.Equal(t, fates{applied: []uint64{3}, lost: []uint64{1, 2}}, f)
}
