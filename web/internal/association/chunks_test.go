package association

import (
	"bytes"
	"context"
	"encoding/binary"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/carrier"
)

// The first bytes of messages.
const unreliable, reliable = 1, 2

func packetOf(chunks ...[]byte) []byte {
	packet := make([]byte, commonHeader)
	for _, chunk := range chunks {
		packet = appendChunk(packet, chunk)
	}
	setChecksum(packet)
	return packet
}

func dataChunk(flags byte, tsn uint32, stream byte, message ...byte) []byte {
	chunk := binary.BigEndian.AppendUint32([]byte{chunkData, flags, 0, 0}, tsn)
	return append(append(chunk, 0, stream, 0, 0, 0, 0, 0, 53), message...)
}

const whole = flagUnordered | 0x03

func TestAnUnreliableMessageLeavesOnlyOnce(t *testing.T) {
	f := newFilter()
	const last = 1<<32 - 1
	sent := func() []byte {
		return f.outgoing(nil, packetOf(dataChunk(whole, last, 0, unreliable, 7, 7, 7, 7), dataChunk(whole, 0, 0, reliable, 8)))
	}
	urgent := dataChunk(whole|flagImmediate, 0, 0, reliable, 8)
	assert.Equal(t, packetOf(dataChunk(whole, last, 0, unreliable, 7, 7, 7, 7), urgent), sent())
	assert.Equal(t, packetOf(dataChunk(whole, last, 0, 0), urgent), sent())

	for _, c := range []struct{ cumulative, acked uint32 }{{5, 0}, {last, 1}, {last - 1, 1}, {0, 2}} {
		f.sacked(c.cumulative)
		assert.Equal(t, c.acked, f.acked.Load())
	}
}

func TestSCTPSeesOneUnorderedStreamAndNoRestart(t *testing.T) {
	f := newFilter()
	echo := []byte{chunkCookieEcho, 0, 0, 0}
	got, err := f.incoming(nil, packetOf(
		echo, []byte{chunkInit, 0, 0, 0}, dataChunk(whole, 9, 1, 7), []byte{chunkForwardTSN, 0, 0, 0, 0, 0, 0, 8, 0, 5, 0, 1}, []byte{64, 0, 0, 0}))
	require.NoError(t, err)
	assert.Equal(t, packetOf(echo, dataChunk(whole, 9, 0, 7), []byte{chunkForwardTSN, 0, 0, 0, 0, 0, 0, 8}), got)

	for _, c := range []struct {
		chunk []byte
		want  error
	}{
		{dataChunk(whole, 9, 2, 7), errBadData},
		{dataChunk(0x03, 9, 0, 7), errBadData},
		{dataChunk(whole, 9, 0), errBadData},
		{[]byte{chunkAbort, 0, 0, 0}, carrier.ErrReset},
		{[]byte{chunkReconfig, 0, 0, 0}, carrier.ErrReset},
	} {
		_, err := f.incoming(nil, packetOf(c.chunk))
		require.ErrorIs(t, err, c.want)
	}
}

// A wire is a path to another pipe, and the receiver of its own.
type wire struct {
	to *Pipe

	mu       sync.Mutex
	header   []byte // of the latest packet
	packets  int
	messages [][]byte
}

func (w *wire) Send(packet []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.header = bytes.Clone(packet[:commonHeader])
	w.packets++
	w.to.Feed(bytes.Clone(packet))
}

func (w *wire) Receive(message []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.messages = append(w.messages, bytes.Clone(message))
}

func (*wire) Remote() netip.AddrPort    { return netip.AddrPort{} }
func (*wire) Close()                    {}
func (*wire) Moved(_, _ netip.AddrPort) {}
func (*wire) Broken(error)              {}

// connected returns a client, and its wire, which leads to the server.
func connected(t *testing.T) (client *Pipe, up, down *wire) {
	up, down = &wire{}, &wire{}
	client, server := New(up), New(down)
	up.to, down.to = server, client
	t.Cleanup(client.Close)
	t.Cleanup(server.Close)
	accepted := make(chan error)
	go func() { accepted <- server.Accept(context.Background()) }()
	require.NoError(t, client.Dial(context.Background()))
	require.NoError(t, <-accepted)
	client.Start(up)
	server.Start(down)
	client.Write([]byte{reliable, 1})
	synctest.Wait()
	return client, up, down
}

// afterFirst returns a packet from the client, in which TSNs count from their sender's first.
func afterFirst(client *Pipe, up *wire, body []byte) []byte {
	packet := slices.Concat(up.header, body)
	for chunk := range chunks(packet) {
		sender := map[byte]*Pipe{chunkData: client, chunkForwardTSN: client, chunkSack: up.to}[chunk[0]]
		if sender != nil && len(chunk) >= tsnEnd {
			binary.BigEndian.PutUint32(chunk[chunkHeader:], sender.conn.filter.firstTSN.Load()+tsnOf(chunk))
		}
	}
	return packet
}

// A browser cuts messages up to fill its packets, and gives up on those of the unreliable channel.
func TestFragmentsAreJoinedOrForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, up, down := connected(t)
		const begins, ends = flagUnordered | 0x02, flagUnordered | 0x01
		for _, chunk := range [][]byte{
			dataChunk(begins, 1, 1, unreliable), // its end is lost
			dataChunk(ends, 4, 0, 2),
			{chunkForwardTSN, 0, 0, 0, 0, 0, 0, 2},
			dataChunk(begins, 3, 0, reliable),
			dataChunk(whole, 5, 1, unreliable, 3),
		} {
			up.to.Feed(afterFirst(client, up, packetOf(chunk)[commonHeader:]))
			synctest.Wait()
		}
		assert.Equal(t, [][]byte{{reliable, 1}, {reliable, 2}, {unreliable, 3}}, down.messages)
	})
}

func TestAFloodOfHeartbeatsDrawsFewAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, up, down := connected(t)
		heartbeats := packetOf(slices.Repeat([][]byte{{chunkHeartbeat, 0, 0, 0, 0, 1, 0, 8, 1, 2, 3, 4}}, 100)...)
		before := down.packets
		for range 50 {
			up.to.Feed(slices.Concat(up.header, heartbeats[commonHeader:]))
		}
		synctest.Wait()
		assert.Positive(t, down.packets-before)
		assert.LessOrEqual(t, down.packets-before, answerRate)
	})
}

// pion/sctp answers each FORWARD-TSN with an ERROR, if the other end's INIT did not name that extension.
func TestChunksThatDrawErrorsCannotPileThemUp(t *testing.T) {
	f := newFilter()
	forward := []byte{chunkForwardTSN, 0, 0, 0, 0, 0, 0, 8}
	got, err := f.incoming(nil, packetOf(forward, forward))
	require.NoError(t, err)
	assert.Equal(t, packetOf(forward), got)
	f.outgoing(nil, packetOf([]byte{chunkError, 0, 0, 0}))
	_, err = f.incoming(nil, packetOf(forward))
	require.ErrorIs(t, err, errRefused)
}

// FuzzPackets hands any chunks to a live association that has messages in flight, and to one
// that awaits its handshake. Neither may panic, hang or leak.
func FuzzPackets(f *testing.F) {
	body := func(chunks ...[]byte) []byte { return packetOf(chunks...)[commonHeader:] }
	f.Add(body(dataChunk(whole, 1, 1, 7), []byte{chunkForwardTSN, 0, 0, 0, 0, 0, 0, 8}), body(dataChunk(whole, 9, 0, 7)))
	f.Add(body(dataChunk(flagUnordered|0x02, 1, 0, 7)), body(dataChunk(flagUnordered|0x01, 2, 0, 7)))
	f.Add(body([]byte{chunkSack, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 2, 0, 3}), []byte{})
	f.Add(body([]byte{chunkHeartbeat, 0, 0, 0, 0, 1, 0, 5, 7}), body([]byte{chunkCookieEcho, 0, 0, 0, 1}))
	f.Add(body([]byte{chunkInit, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 2, 0, 2, 0, 0, 0, 1, 0x80, 8, 0, 5, chunkForwardTSN}), []byte{})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		bodies := [][]byte{first[:min(len(first), 1400)], second[:min(len(second), 1400)]}
		synctest.Test(t, func(t *testing.T) {
			client, up, down := connected(t)
			header := slices.Concat(up.header[:4], make([]byte, 8)) // an INIT's tag is 0
			client.Close()                                          // so that it acknowledges nothing
			for range 4 {
				up.to.Write([]byte{reliable, 2})
			}
			synctest.Wait()

			opening := New(&wire{to: client})
			defer opening.Close()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			for _, body := range bodies {
				up.to.Feed(afterFirst(client, up, body))
				opening.Feed(slices.Concat(header, body))
			}
			require.Error(t, opening.Accept(ctx), "nobody has echoed its cookie")
			synctest.Wait()
			assert.Equal(t, []byte{reliable, 1}, down.messages[0])
		})
	})
}
