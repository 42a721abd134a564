package netid_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
)

type door struct {
	netid.Object
	Open bool
}

func TestAddNeverRepeatsAnID(t *testing.T) {
	var mu sync.Mutex
	seen := map[netid.ID]bool{}
	var wg sync.WaitGroup
	for _, m := range []*netid.Manager{netid.NewManager(), netid.NewManager()} {
		for range 4 {
			wg.Go(func() {
				d := &door{}
				for range 500 {
					id, err := m.Add(d)
					assert.NoError(t, err)
					assert.Equal(t, id, d.NetworkID())
					assert.Greater(t, id, netid.MaxFixedID)
					m.Remove(d)
					mu.Lock()
					seen[id] = true
					mu.Unlock()
				}
			})
		}
	}
	wg.Wait()
	assert.Len(t, seen, 4000)
}

func TestAddSkipsAnIDThatWasTaken(t *testing.T) {
	m := netid.NewManager()
	first, err := m.Add(&door{})
	require.NoError(t, err)
	require.NoError(t, m.AddWithID(&door{}, first+1))
	next, err := m.Add(&door{})
	require.NoError(t, err)
	assert.Equal(t, first+2, next)
}

func TestBadAddsAreRefused(t *testing.T) {
	type byPointer struct{ *netid.Object }
	m, d := netid.NewManager(), &door{}
	require.NoError(t, m.AddWithID(d, 7))

	require.ErrorContains(t, m.AddWithID(&door{}, 0), "no object")
	require.ErrorContains(t, m.AddWithID(&door{}, 7), "already belongs to a *netid_test.door")
	require.ErrorContains(t, m.AddWithID(d, 8), "already has ID 7")
	require.ErrorContains(t, netid.NewManager().AddWithID(d, 8), "already has ID 7")
	require.ErrorContains(t, m.AddWithID(nil, 8), "non-nil pointer")
	require.ErrorContains(t, m.AddWithID((*door)(nil), 8), "non-nil pointer")
	require.ErrorContains(t, m.AddWithID(&byPointer{}, 8), "by value")
	assert.EqualValues(t, 7, d.NetworkID())
}

func TestRemoveTouchesOnlyItsOwnObject(t *testing.T) {
	m, other := netid.NewManager(), netid.NewManager()
	d, twin := &door{}, &door{}
	require.NoError(t, m.AddWithID(d, 7))
	require.NoError(t, other.AddWithID(twin, 7))

	duplicate := *d
	assert.Zero(t, duplicate.NetworkID())
	m.Remove(&duplicate)
	m.Remove(twin)
	m.Remove(nil)
	got, _ := m.Lookup(7)
	assert.Same(t, d, got)

	m.Remove(&d.Object)
	_, found := m.Lookup(7)
	assert.False(t, found)
	assert.Zero(t, d.NetworkID())
	assert.EqualValues(t, 7, twin.NetworkID())
}

func TestAnOverwrittenObjectCanStillBeRemoved(t *testing.T) {
	m, d := netid.NewManager(), &door{}
	require.NoError(t, m.AddWithID(d, 7))
	*d = door{Open: true}
	m.Remove(d)
	_, found := m.Lookup(7)
	assert.False(t, found)
}

func TestAnOverwrittenObjectIsFoundWithItsIdentity(t *testing.T) {
	m, d := netid.NewManager(), &door{}
	require.NoError(t, m.AddWithID(d, 7))
	*d = door{Open: true}
	got, _ := m.Lookup(7)
	assert.EqualValues(t, 7, got.NetworkID())
}

func ExampleManager() {
	type Door struct {
		netid.Object
		Name string
	}
	objects := netid.NewManager()
	if err := objects.AddWithID(&Door{Name: "gate"}, 1); err != nil {
		panic(err)
	}
	obj, _ := objects.Lookup(1)
	fmt.Println(obj.(*Door).Name, obj.NetworkID())
	// Output: gate 1
}
