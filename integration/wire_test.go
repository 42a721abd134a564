package integration_test

import (
	"context"
	"encoding/hex"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// vectors returns the rows of the table under a heading of wire version 1's page.
func vectors(t *testing.T, heading string) [][]string {
	return vectorsIn(t, "compat/testdata/wire1/wire-calls.md", heading)
}

func vectorsIn(t *testing.T, path, heading string) (rows [][]string) {
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	_, section, found := strings.Cut(string(page), "### "+heading)
	require.True(t, found)
	section, _, _ = strings.Cut(section, "\n#")
	for line := range strings.Lines(section) {
		if strings.HasPrefix(line, "| ") {
			rows = append(rows, strings.Split(strings.Trim(line, "| \r\n"), " | "))
		}
	}
	require.Greater(t, len(rows), 1)
	return rows[1:]
}

// messagesIn returns the messages that a cell gives in hex. "control" marks those outside channels.
func messagesIn(t *testing.T, cell string) (messages []peer.Message) {
	for _, match := range regexp.MustCompile("(control )?`([0-9a-f ]+)`").FindAllStringSubmatch(cell, -1) {
		data, err := hex.DecodeString(strings.ReplaceAll(match[2], " ", ""))
		require.NoError(t, err)
		messages = append(messages, peer.Message{Data: data, Control: match[1] != ""})
	}
	return messages
}

// expect checks what has come since it was last called.
func (c *rawClient) expect(t *testing.T, row, cell string) {
	time.Sleep(10 * delay)
	var got []peer.Message
	for _, m := range c.received.all()[c.checked:] {
		got = append(got, peer.Message{Data: m.Data, Control: m.Control})
	}
	c.checked += len(got)
	assert.Equal(t, messagesIn(t, cell), got, row)
}

func TestCallersSendTheDocumentedBytes(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(0)
		raw, to := s.addRawClient(), s.server.All()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ask := func(ctx context.Context) error { return rpc3.InvokeAsync(ctx, to, "Add", func(int, error) {}, 1, 2) }
		printNumber := func(to rpc3.Target) func() error { return func() error { return to.Call("PrintNumber", 10) } }
		steps := []func() error{
			printNumber(to),
			printNumber(to),
			printNumber(to.Channel(1)),
			func() error {
				err := raw.Send([]byte{76, 1}, peer.Delivery{Control: true})
				time.Sleep(10 * delay)
				return errors.Join(err, printNumber(to.Reliability(peer.Unreliable))())
			},
			printNumber(to.At(time.Unix(1, 0))),
			func() error { return to.OnID(300).Call("Heal", 5) },
			func() error { return to.Signal("Boom") },
			func() error { return ask(ctx) },
			func() error { cancel(); return nil },
			func() error {
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
				t.Cleanup(cancel)
				defer time.Sleep(delay)
				return ask(ctx)
			},
			func() error {
				s.server.InterceptOutgoing(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
					call.SetHeader("k", "v")
					return next(ctx)
				})
				return printNumber(to)()
			},
		}
		rows := vectors(t, "What a caller sends")
		require.Len(t, rows, len(steps))
		for i, row := range rows {
			require.NoError(t, steps[i]())
			raw.expect(t, row[0], row[1])
		}
	})
}

func TestReceiversAnswerWithTheDocumentedBytes(t *testing.T) {
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.connect(0)
		s.server.MustRegister("Add", func(a, b int) int { return a + b })
		s.server.MustRegister("Nop", func() {})
		s.server.MustRegister("Buy", func() error { return &errors.Remote{Code: 256, Message: "no"} })
		raw := s.addRawClient()
		for _, row := range vectors(t, "What a receiver answers") {
			for _, m := range messagesIn(t, row[1]) {
				require.NoError(t, raw.Send(m.Data, peer.Delivery{Control: m.Control}))
				time.Sleep(delay)
			}
			raw.expect(t, row[0], row[2])
		}
		assert.NoError(t, raw.Context().Err())
	})
}
