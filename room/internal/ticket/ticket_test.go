package ticket

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/roomhook"
)

func TestTheLargestTicketFitsInAGoodbyeWithItsAddress(t *testing.T) {
	const maxReason = 1000
	key, err := NewKey()
	require.NoError(t, err)
	assert.LessOrEqual(t, roomhook.MaxAddr+1+len(key.Seal(Ticket{Identity: make([]byte, roomhook.MaxIdentity)})), maxReason)
}

func FuzzOpen(f *testing.F) {
	key, err := NewKey()
	require.NoError(f, err)
	f.Add("farcall-ticket.", uint64(1))
	f.Add(key.Seal(Ticket{})[:40], uint64(1<<63))
	f.Fuzz(func(t *testing.T, text string, number uint64) {
		_, ok := key.Open(text)
		assert.False(t, ok)

		sealed := []byte(key.Seal(Ticket{number, []byte(text)}))
		got, ok := key.Open(string(sealed))
		require.True(t, ok)
		assert.True(t, got.Number == number && bytes.Equal(got.Identity, []byte(text)))

		sealed[number%uint64(len(sealed))] ^= 1
		_, ok = key.Open(string(sealed))
		assert.False(t, ok)
	})
}
