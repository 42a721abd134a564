package integration_test

import (
	"context"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/carrier/carriertest"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func (c *rawClient) sendAll(t *testing.T, cell string) {
	for _, m := range messagesIn(t, cell) {
		require.NoError(t, c.Send(m.Data, peer.Delivery{Control: m.Control}))
		time.Sleep(delay)
	}
}

// expectStream is expect for a writer, which may cut its data anywhere. IDs and offsets must take one byte.
func (c *rawClient) expectStream(t *testing.T, row, cell string) {
	const resultData, argumentData, head = 0x51, 0x54, 3
	time.Sleep(10 * delay)
	var got []peer.Message
	for _, m := range c.received.all()[c.checked:] {
		c.checked++
		isData := m.Data[0] == resultData || m.Data[0] == argumentData
		if last := len(got) - 1; isData && last >= 0 && got[last].Data[0] == m.Data[0] {
			assert.EqualValues(t, int(got[last].Data[2])+len(got[last].Data)-head, m.Data[2], "the offset")
			got[last].Data = slices.Concat(got[last].Data, m.Data[head:])
		} else {
			got = append(got, peer.Message{Data: m.Data, Control: m.Control})
		}
	}
	assert.Equal(t, messagesIn(t, cell), got, row)
}

func TestStreamsAreServedWithTheDocumentedBytes(t *testing.T) {
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.connect(0)
		s.server.MustRegister("Sum", sum)
		s.server.MustRegister("Count", func(to int) numbers {
			return func(yield func(int, error) bool) {
				for n := 1; n <= min(to, 2); n++ {
					yield(n, nil)
				}
				if to > 2 {
					yield(0, &errors.Remote{Code: 256, Message: "no"})
				}
			}
		})
		s.server.MustRegister("Double", func(in numbers) numbers {
			return func(yield func(int, error) bool) { in(func(n int, err error) bool { return yield(2*n, err) }) }
		})
		raw := s.addRawClient()
		for _, row := range vectorsIn(t, "../docs/wire-calls.md", "Streams that a receiver serves") {
			raw.sendAll(t, row[1])
			raw.expectStream(t, row[0], row[2])
		}
		assert.NoError(t, raw.Context().Err())
	})
}

func TestStreamsAreOpenedWithTheDocumentedBytes(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(0)
		raw := s.addRawClient()
		var results tape[int]
		steps := map[int]func(){
			0: func() { results.add(invoke[int](t, s.server.All(), "Sum", slices.Values([]int{1, 2}))) },
			3: func() {
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
				defer cancel()
				for n, err := range rpc3.Stream[int](ctx, s.server.All(), "Count", 9) {
					assert.NoError(t, err)
					results.add(n)
					break
				}
			},
		}
		for i, row := range vectorsIn(t, "../docs/wire-calls.md", "Streams that a caller opens") {
			if step := steps[i]; step != nil {
				go step()
			}
			raw.sendAll(t, row[1])
			raw.expectStream(t, row[0], row[2])
		}
		assert.Equal(t, []int{3, 1}, results.all())
	})
}

const openSum = "`c3 00 03 53 75 6d 01 64 06 90` "

func TestAStreamThatBreaksTheRulesEndsItsConnection(t *testing.T) {
	for name, messages := range map[string]string{
		"no request":        "`c1 00 03 53 75 6d 06 90`",
		"no stream":         "`c3 00 03 53 75 6d 01 64 04 90`",
		"an unknown bit":    "`c3 00 03 53 75 6d 01 64 0e 90`",
		"an ID twice":       openSum + openSum,
		"cut short":         "control `54 01`",
		"past its credit":   openSum + "control `54 01 80 80 04 00`",
		"a huge offset":     openSum + "control `54 01 ff ff ff ff ff ff ff ff ff 01 00 00`",
		"bytes twice":       openSum + "control `54 01 05 00 00` control `54 01 06 00`",
		"past its end":      openSum + "control `55 01 02` control `54 01 02 00`",
		"an end too early":  openSum + "control `54 01 05 00` control `55 01 02`",
		"a second end":      openSum + "control `55 01 02` control `55 01 02`",
		"another's answer":  "control `52 01 00 4a 02`",
		"an end in an end":  "control `52 01 00 52 01 00 4a 01`",
		"a text of 801":     "control `55 01 00" + strings.Repeat(" 78", 801) + "`",
		"data on a channel": openSum + "`54 01 00 01 01`",
	} {
		once(t, func(t *testing.T, s *scene) {
			s.connect(0)
			registerStreams(s.server)
			raw := s.addRawClient()
			raw.sendAll(t, messages)
			time.Sleep(settle)
			assert.ErrorIs(t, context.Cause(raw.Context()), peer.ErrProtocol, name)
		})
	}
}

func TestAnAnswerThatSkipsPartOfAStreamIsNoSuccess(t *testing.T) {
	for name, messages := range map[string]string{
		"a bare reply":      "control `51 01 00 01 07` control `4a 01`",
		"half an item":      "control `51 01 00 01 07 02 cc` control `52 01 04 4a 01`",
		"a huge item":       "control `51 01 00 01 07 ff ff ff ff 0f`",
		"an endless length": "control `51 01 00 01 07" + strings.Repeat(" ff", 11) + "`",
		"an empty item":     "control `51 01 00 01 07 00` control `52 01 03 4a 01`",
		"missing bytes":     "control `51 01 00 01 07` control `52 01 04 4a 01`",
	} {
		once(t, func(t *testing.T, s *scene) {
			s.connect(0)
			raw := s.addRawClient()
			var items tape[int]
			var results tape[error]
			require.NoError(t, rpc3.StreamAsync(t.Context(), s.server.All(), "Count", items.add, results.add))
			raw.sendAll(t, messages)
			require.NoError(t, raw.Close())
			assert.Error(t, results.await(s, 1)[0], name)
			assert.Equal(t, []int{7}, items.all(), name)
		})
	}
}

func TestUnreadStreamsOfTinyPiecesHoldNoMoreThanTheirCredit(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(0)
		s.server.MustRegister("Sum", func(ctx context.Context, _ numbers) { <-ctx.Done() })
		raw := s.addRawClient()
		raw.sendAll(t, openSum)
		time.Sleep(settle)
		before := liveHeap()
		for i := range uint64(8000) { // each leaves a gap
			require.NoError(t, raw.Send(append(binary.AppendUvarint([]byte{0x54, 1}, 8*i+1), 0), peer.Delivery{Control: true}))
		}
		time.Sleep(settle)
		require.NoError(t, raw.Context().Err())
		assert.Greater(t, openStreams(s.server)[0].Received.Buffered, 60_000)
		assert.Less(t, liveHeap()-before, 512<<10)
	})
}

// dialInVersion1 gives the first client a second connection to the server, of wire version 1.
func (s *scene) dialInVersion1() *peer.Conn {
	skipInRoom(s.t)
	path := carriertest.Memory(netip.MustParseAddrPort("10.0.0.9:9"), netip.MustParseAddrPort("10.0.0.1:7777"))
	go func() { assert.NoError(s.t, transport.PeerOf(s.Server.Peer).Accept(s.t.Context(), path.Listener)) }()
	conn, err := transport.PeerOf(s.Clients[0].Peer).Dial(s.t.Context(), carriertest.Version1(path.Dialler), "")
	require.NoError(s.t, err)
	return conn.(*peer.Conn)
}

func TestTowardWireVersion1AStreamFailsAtOnce(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		registerStreams(s.server)
		old, start := s.client.To(s.dialInVersion1()), time.Now()
		_, err := streamOf(t, old, "Count", 1)
		for _, err := range []error{
			err,
			request(t.Context(), old, "Sum", countTo(1, nil)),
			rpc3.InvokeAsync(t.Context(), old, "Sum", func(int, error) { t.Error("it ran") }, countTo(1, nil)),
			rpc3.StreamAsync(t.Context(), old, "Count", func(int) {}, func(error) { t.Error("it ran") }, 1),
		} {
			assert.ErrorIs(t, err, peer.ErrWrongVersion)
			assert.ErrorIs(t, err, rpc3.ErrNotRun)
		}
		assert.Zero(t, time.Since(start))
		assert.ErrorIs(t, request(t.Context(), old, "Count", 1), errors.BadArguments, "the connection still works")
	})
}
