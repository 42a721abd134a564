package roomindex

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBestAgreesWithReadingEveryRoom(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	word := func() string { return []string{"", "a", "b"}[random.IntN(3)] }
	labels := func() map[string]string {
		l := map[string]string{}
		for range random.IntN(4) {
			l[word()] = word()
		}
		return l
	}
	var index Index[int]
	model, found := map[int]*Room{}, 0
	for step := range uint64(5000) {
		key := random.IntN(100)
		if random.IntN(4) == 0 {
			index.Remove(key)
			delete(model, key)
		} else {
			model[key] = &Room{Kind: word(), Labels: labels(), Clients: random.IntN(5), Order: step}
			index.Put(key, *model[key])
		}
		kind, wanted := word(), labels()
		var want *Room
		for _, room := range model {
			if room.Kind == kind && room.Has(wanted) && (want == nil || room.beats(want)) {
				want = room
			}
		}
		got, ok := index.Best(kind, wanted)
		require.Equal(t, want != nil, ok)
		if ok {
			require.Same(t, want, model[got])
			found++
		}
	}
	assert.Greater(t, found, 1000)
	for key := range model {
		index.Remove(key)
	}
	assert.Empty(t, index.rankings)
	assert.Empty(t, index.postings)
}
