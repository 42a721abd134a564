package stream

import (
	"bytes"
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/wire"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/message"
)

func TestReassemblyRestoresBytesThatAreCutAndShuffled(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		want := make([]byte, 20_000)
		_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(want) // never fails
		var r reassembly
		var got []byte
		var flying []span
		for sent := uint64(0); len(got) < len(want); {
			switch i := random.IntN(len(flying) + 4); {
			case i < len(flying):
				s := flying[i]
				flying = append(flying[:i], flying[i+1:]...)
				require.NoError(t, r.add(s.start, want[s.start:s.end]))
				require.Error(t, r.add(s.end-1, want[s.end-1:s.end]))
				got = r.read(got, random.IntN(300))
			case sent < uint64(len(want)):
				flying = append(flying, span{sent, min(sent+1+random.Uint64N(200), uint64(len(want)))})
				sent = flying[len(flying)-1].end
			default:
				got = r.read(got, 100)
			}
		}
		require.True(t, bytes.Equal(want, got), "seed %d", seed)
		assert.Empty(t, r.early)
	}
}

func TestGapsAreLimited(t *testing.T) {
	var r reassembly
	for i := range uint64(maxGaps) {
		require.NoError(t, r.add(2*i+1, []byte{0}))
	}
	assert.Error(t, r.add(2*maxGaps+1, []byte{0}))
}

func TestWindowsWidenOnlyWithinTheirConnectionsShare(t *testing.T) {
	for unit, want := range map[int64]int64{64 << 20: maxWidened, 1 << 20: 3 << 20} {
		m := &Mux{memory: &memory.Account{Budget: &memory.Budget{Unit: unit}}}
		windows := make([]window, 100)
		for i := range windows {
			w := &windows[i]
			*w = window{mux: m, size: initialWindow, limit: initialWindow}
			assert.EqualValues(t, 2*initialWindow, w.advance(w.limit), "its reader has never had to wait")
			for range 10 {
				w.ranDry = true
				w.advance(w.limit)
			}
		}
		assert.Equal(t, maxWindow, windows[0].size)
		assert.LessOrEqual(t, m.widened.Load(), want)
		assert.Greater(t, m.widened.Load(), want-maxWindow)
		for i := range windows {
			windows[i].release()
		}
		assert.Zero(t, m.widened.Load())
		loan := m.memory.Loan(true)
		assert.True(t, loan.Take(int(3*unit)), "all has been repaid")
	}
}

// deaf is a connection that drops what it is given.
type deaf struct{ loopback }

func (deaf) Send([]byte, peer.Delivery) error { return nil }

// Whatever messages come, a reader holds no more than its credit, and its items are the
// bytes that were sent, in the order of their offsets. It ends cleanly only with them all.
func FuzzReceive(f *testing.F) {
	script := func(messages ...string) (b []byte) {
		for _, m := range messages {
			b = wire.AppendPrefixed(b, m)
		}
		return b
	}
	f.Add(script("\x50\x01", "\x51\x01\x00\x01\x07", "\x56\x01\x80\x80\x08", "\x52\x01\x02\x4a\x01"))
	f.Add(script("\x52\x01\x05\x49\x09\x01F\x01no", "\x51\x01\x04\xc8", "\x51\x01\x00\x01\x05\x02\xcc"))
	f.Add(script("\x54\x01\x03\x00", "\x53\x01\x00", "\x55\x01\x04why", "\x51\x01\xff\xff\x03\x00"))
	f.Fuzz(func(t *testing.T, script []byte) {
		m := new(Mux)
		m.Init(deaf{}, nil, 1000)
		cfg := CallConfig{ID: 1, Streams: message.ResultStream | message.ArgumentStream, OnBegin: func() {}}
		defer m.Open(cfg).Close()
		cfg.Outgoing = true
		call := m.Open(cfg)
		defer call.Close()

		sent, length := map[uint64]byte{}, -1
		for r := wire.Read(script); r.More(); {
			data := r.Prefixed()
			if !message.IsStreamPart(data) {
				continue
			}
			if _, err := m.Receive(data); err != nil {
				break
			}
			var part message.StreamPart
			require.True(t, part.Parse(data))
			switch {
			case part.ID == 1 && part.Kind == message.KindResultEnd:
				length = int(part.Offset)
			case part.ID == 1 && part.Kind == message.KindResultData:
				for i, b := range part.Rest {
					require.NotContains(t, sent, part.Offset+uint64(i))
					sent[part.Offset+uint64(i)] = b
				}
			}
		}
		require.LessOrEqual(t, len(call.Reader.bytes.ring), initialWindow)
		m.Close(peer.ErrClosed)

		var inOrder []byte
		for b, ok := sent[0]; ok; b, ok = sent[uint64(len(inOrder))] {
			inOrder = append(inOrder, b)
		}
		want := wire.Read(inOrder)
		item, err := call.Reader.Next(context.Background())
		for ; err == nil; item, err = call.Reader.Next(context.Background()) {
			require.True(t, bytes.Equal(want.Prefixed(), item) && want.OK())
		}
		if complete := len(inOrder) == length && !want.More(); complete {
			require.ErrorIs(t, err, ErrEnd)
		} else {
			require.NotErrorIs(t, err, ErrEnd)
		}
	})
}

func TestItemsThatComeAfterTheOutcomeAreNotRead(t *testing.T) {
	m := NewLoopback(100)
	c := m.Open(CallConfig{ID: 1, Streams: message.ResultStream, Outgoing: true, OnBegin: func() {}})
	defer c.Close()
	c.Answered()
	late := message.StreamPart{Kind: message.KindResultData, ID: 1, Rest: []byte{1, 7}}
	_, err := m.Receive(late.Append(nil))
	require.NoError(t, err)
	_, err = c.Reader.Next(t.Context())
	assert.ErrorIs(t, err, ErrOver)
}
