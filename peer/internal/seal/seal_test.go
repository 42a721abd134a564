package seal_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/warm"
	"github.com/farcall/farcall/peer/internal/seal"
)

const connID = 0xc0ffee

var keys = seal.Keys{
	LocalMasterKey: []byte("the sender's key"), LocalMasterSalt: []byte("and its salt"),
	RemoteMasterKey: []byte("the sender's key"), RemoteMasterSalt: []byte("and its salt"),
}

func ends(t *testing.T) (*seal.Sealer, *seal.Opener) {
	s, err := seal.NewSealer(keys, connID)
	require.NoError(t, err)
	o, err := seal.NewOpener(keys, connID)
	require.NoError(t, err)
	return s, o
}

func sealed(t *testing.T, s *seal.Sealer, payload string) []byte {
	packet, _, err := s.Seal(append(make([]byte, seal.HeaderSize, seal.Overhead+len(payload)), payload...), seal.Urgent)
	if err != nil {
		t.Fatal(err)
	}
	return packet
}

func opens(o *seal.Opener, packet []byte) bool {
	_, _, ok := o.Open(bytes.Clone(packet))
	return ok
}

func TestPacketOpensOnceWithItsHeader(t *testing.T) {
	s, o := ends(t)
	first, second := sealed(t, s, "payload"), sealed(t, s, "payload")
	assert.Len(t, first, seal.Overhead+len("payload"))
	assert.NotEqual(t, first[seal.HeaderSize:][:7], second[seal.HeaderSize:][:7], "the nonce was used twice")

	header, payload, ok := o.Open(bytes.Clone(second))
	require.True(t, ok)
	assert.Equal(t, seal.Header{ConnID: connID, Number: 1, Urgency: seal.Urgent}, header)
	assert.Equal(t, "payload", string(payload))
	assert.True(t, opens(o, first))
	assert.False(t, opens(o, first))
	assert.False(t, opens(o, second))
}

func TestEveryBitIsAuthenticatedAndAForgeryLeavesNoTrace(t *testing.T) {
	s, o := ends(t)
	packet := sealed(t, s, "payload")
	for bit := range 8 * len(packet) {
		forged := bytes.Clone(packet)
		forged[bit/8] ^= 1 << (bit % 8)
		require.False(t, opens(o, forged), "bit %d", bit)
		require.False(t, opens(o, packet[:bit/8]))
	}
	assert.True(t, opens(o, packet))
}

// pion/srtp alone would guess the high bits of these numbers, and guess wrong.
func TestNumbersSurviveTheWrapAndLongGaps(t *testing.T) {
	s, o := ends(t)
	packets := make([][]byte, 1<<17+10)
	for i := range packets {
		packets[i] = sealed(t, s, "")
	}
	for _, number := range []uint64{0, 40_000, 1 << 16, 1<<16 - 1, 1<<16 + 1, 1<<17 + 5, 1<<17 - 5} {
		header, _, ok := o.Open(bytes.Clone(packets[number]))
		require.True(t, ok, "packet %d", number)
		assert.Equal(t, number, header.Number)
	}
	assert.False(t, opens(o, packets[1<<17-5]), "a replay from before the wrap")
	assert.False(t, opens(o, packets[1<<17-2000]), "older than the replay window")
}

func TestReplayWindowRemembersEveryPacketInIt(t *testing.T) {
	s, o := ends(t)
	var seen [][]byte
	for gap := range 140 { // shifts of every size, across the window's words
		for range gap {
			sealed(t, s, "")
		}
		seen = append(seen, sealed(t, s, ""))
		require.True(t, opens(o, seen[gap]))
		for _, packet := range seen {
			require.False(t, opens(o, packet))
		}
	}
}

func TestSealingAndOpeningAllocateNothing(t *testing.T) {
	s, o := ends(t)
	buf := make([]byte, 400, 400+seal.TagSize)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		packet, _, _ := s.Seal(buf, seal.Normal)
		if _, _, ok := o.Open(packet); !ok {
			t.Error("the packet did not open")
		}
	}))
}

func TestSurveyFindsPionsState(t *testing.T) {
	s, o := ends(t)
	require.True(t, opens(o, sealed(t, s, "payload")))
	var sending, receiving warm.List
	s.SurveySend(&sending)
	o.SurveyReceive(&receiving)
	assert.Equal(t, 7, sending.Len(), "the sealer, the context, its cipher, the AEAD, the salt, the map and the stream's state")
	assert.Equal(t, 10, receiving.Len(), "the same, and the replay detector with its mask and bits")
}
