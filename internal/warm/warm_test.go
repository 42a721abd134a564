package warm

import (
	"reflect"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAListIsSurveyedLessAndLessOften(t *testing.T) {
	var list List
	var dueAt []int
	for use := 1; use <= 3000; use++ {
		if list.Due() {
			assert.Zero(t, list.Len())
			Add(&list, &use)
			dueAt = append(dueAt, use)
		}
	}
	assert.Equal(t, []int{8, 40, 168, 680, 1704, 2728}, dueAt)
}

func TestLoadReadsEachLineAndNothingOutside(t *testing.T) {
	var memory struct {
		before [lineSize]byte
		value  struct {
			hot  [2*lineSize + 2]byte
			cold [lineSize]byte
		}
	}
	for i := range lineSize {
		memory.before[i], memory.value.cold[i] = 100, 100
	}
	hot := &memory.value.hot
	hot[0], hot[lineSize], hot[2*lineSize], hot[len(hot)-1] = 1, 2, 4, 8

	var list List
	AddUpTo(&list, &memory.value, &memory.value.cold)
	list.Load()
	assert.EqualValues(t, 15, list.sum)
}

func TestNothingEmptyOrLargeIsListed(t *testing.T) {
	var list List
	Add[int](&list, nil)
	Add(&list, &struct{}{})
	AddSlice(&list, []int(nil), 1)
	AddSlice(&list, make([]byte, 1, maxSize+1), 1)
	assert.Zero(t, list.Len())
}

func TestAddForeignFollowsOnlyTheNamedFields(t *testing.T) {
	type leaf struct{ data, skipped []byte }
	type root struct {
		table         map[int]*leaf
		none, skipped *leaf
	}
	value := &root{table: map[int]*leaf{1: {data: []byte{1}, skipped: []byte{2}}}, none: nil, skipped: &leaf{}}
	var list List
	AddForeign(&list, reflect.ValueOf(value), []string{"table", "none", "data", "missing"})
	assert.Equal(t, 4, list.Len(), "the root, its map, the leaf and its data")
}

// Under the race detector this fails if Load's reads are instrumented.
func TestLoadMayOverlapAWriter(t *testing.T) {
	var value [lineSize]byte
	var list List
	Add(&list, &value)
	var writer sync.WaitGroup
	writer.Go(func() { value[0] = 1 })
	list.Load()
	writer.Wait()
	list.Load()
	assert.EqualValues(t, 1, list.sum)
}
