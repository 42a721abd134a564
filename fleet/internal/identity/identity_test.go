package identity

import (
	"bytes"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type (
	userID uint64
	player struct {
		ID    userID
		Roles []string
		Home  netip.Addr
		Seen  *time.Time
		cache int `msgpack:"-"`
	}
)

var examples = []any{nil, "", "ann", 7, uint8(7), userID(1 << 63), [2]byte{1, 2}, player{ID: 1, Roles: []string{"admin"}, Home: netip.IPv6Loopback()}, &player{ID: 2}, (*player)(nil)}

func TestAnIdentityKeepsItsTypeAndValue(t *testing.T) {
	types, err := NewTypes(examples)
	require.NoError(t, err)
	travel := func(identity any) any {
		encoded, err := types.Encode(identity)
		require.NoError(t, err)
		arrived, err := types.Decode(encoded)
		require.NoError(t, err)
		return arrived
	}
	for _, want := range examples {
		assert.Equal(t, want, travel(want))
	}
	assert.Equal(t, player{ID: 3}, travel(player{ID: 3, cache: 1}))
}

func TestAServerThatLacksTheTypeSaysSo(t *testing.T) {
	sender, err := NewTypes(examples)
	require.NoError(t, err)
	receiver, err := NewTypes(nil)
	require.NoError(t, err)
	encoded, err := sender.Encode(userID(1))
	require.NoError(t, err)
	_, err = receiver.Decode(encoded)
	assert.ErrorContains(t, err, "identity.userID")
}

func FuzzDecode(f *testing.F) {
	types, err := NewTypes(examples)
	require.NoError(f, err)
	for _, example := range examples {
		encoded, err := types.Encode(example)
		require.NoError(f, err)
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if identity, err := types.Decode(data); err == nil && identity != nil {
			assert.True(t, bytes.HasPrefix(data, fmt.Appendf(nil, "%T\x00", identity)))
		}
	})
}
