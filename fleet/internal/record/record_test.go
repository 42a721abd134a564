package record

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/peer"
)

func encoded[R Record](t testing.TB, r R) []byte {
	data, err := Encode(r)
	require.NoError(t, err)
	return data
}

func refused[R Record](t *testing.T, r R) {
	_, err := Parse[R](encoded(t, r))
	assert.Error(t, err, "%+v", r)
}

func TestARecordPastItsLimitsIsRefused(t *testing.T) {
	refused(t, Server{PrivateSeats: -1})
	refused(t, Room{Clients: -1})
	refused(t, Room{Labels: map[string]string{"": strings.Repeat("x", maxLabels)}})
	refused(t, Ask{Try: roomhook.Create + 1})
	refused(t, Ask{Identity: make([]byte, roomhook.MaxIdentity+1)})
	refused(t, Answer{})
}

func TestAClientsLabelsNeedNotBeText(t *testing.T) {
	want := Room{Kind: "\xff", Labels: map[string]string{"\x00\xfe": "\xc0"}}
	got, err := Parse[Room](encoded(t, want))
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

// survives checks that whatever parses means the same once it has been written again.
func survives[R Record](t *testing.T, data []byte) {
	if r, err := Parse[R](data); err == nil {
		again, err := Parse[R](encoded(t, r))
		require.NoError(t, err)
		assert.Equal(t, r, again)
	}
}

func FuzzParse(f *testing.F) {
	labels := map[string]string{"map": "ice"}
	f.Add(encoded(f, Server{Addr: "a", Services: []string{"s"}, Carriers: []peer.Carrier{peer.UDP}, PrivateRooms: 1}))
	f.Add(encoded(f, Room{Kind: "match", Labels: labels, Clients: 3, Claims: []uint64{1 << 63}}))
	f.Add(encoded(f, Ask{Kind: "match", Labels: labels, Identity: []byte("x"), Try: roomhook.Join}))
	f.Add(encoded(f, Answer{Addr: "a", Ticket: "t"}))
	f.Add(encoded(f, Signal{Group: "g", Name: "n", Args: []codec.Raw{{1}}}))
	f.Add([]byte("ABCDEFGH2345"))
	f.Fuzz(func(t *testing.T, data []byte) {
		survives[Server](t, data)
		survives[Room](t, data)
		survives[Ask](t, data)
		survives[Answer](t, data)
		survives[Signal](t, data)
		if server, ok := ServerOf(string(data)); ok {
			assert.False(t, strings.ContainsAny(server, ".*> \r\n"))
		}
	})
}
