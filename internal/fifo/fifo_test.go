package fifo

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQueuesThatShareAPoolKeepTheirOrder(t *testing.T) {
	var pool Pool[int]
	queues := []Queue[int]{pool.Queue(), pool.Queue()}
	models := make([][]int, len(queues))
	rng := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		i := rng.IntN(len(queues))
		q := &queues[i]
		for range rng.IntN(3 * segmentLen) {
			v := rng.Int()
			q.Push(v)
			models[i] = append(models[i], v)
		}
		for range min(rng.IntN(4*segmentLen), q.Len()) {
			require.Equal(t, models[i][0], *q.Front())
			require.Equal(t, models[i][0], q.Pop())
			models[i] = models[i][1:]
		}
		require.Len(t, models[i], q.Len())
	}
}

func TestQueueKeepsNothingThatWasPopped(t *testing.T) {
	q := new(Pool[*int]).Queue()
	q.Push(new(int))
	s := q.head
	q.Pop()
	assert.Nil(t, q.head)
	assert.Nil(t, q.tail)
	assert.Zero(t, *s)
}
