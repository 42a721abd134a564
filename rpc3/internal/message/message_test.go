package message

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
)

func fullCall() []byte {
	c := Call{
		Flags: Request | Method | Timed | Headed, Index: 300, ID: 1 << 40, Timeout: time.Second,
		Object: 1 << 62, Micros: -5, Headers: Headers(nil).With("k", "v"),
	}
	return c.AppendHead(nil, "Name")
}

func TestEveryFieldOfACallSurvives(t *testing.T) {
	var c Call
	require.True(t, c.Parse(append(fullCall(), 0x90)))
	assert.Equal(t, Call{
		Flags: isCall | Named | Request | Method | Timed | Headed, Index: 300, Name: []byte("Name"), ID: 1 << 40,
		Timeout: time.Second, Object: 1 << 62, Micros: -5, Headers: Headers("\x01k\x01v"), Args: []byte{0x90},
	}, c)
}

func TestATruncatedHeadIsMalformed(t *testing.T) {
	head := fullCall()
	for n := range head {
		assert.False(t, new(Call).Parse(head[:n]), "%d bytes", n)
	}
}

func TestTimeoutsRoundUpAndSaturate(t *testing.T) {
	const longest = maxTimeoutMillis * time.Millisecond
	for sent, want := range map[time.Duration]time.Duration{
		-time.Hour: time.Millisecond, 0: time.Millisecond, time.Millisecond: time.Millisecond,
		time.Millisecond + 1: 2 * time.Millisecond, 1<<63 - 1: longest,
	} {
		c := Call{Flags: Request, ID: 1, Timeout: sent}
		require.True(t, c.Parse(c.AppendHead(nil, "")))
		assert.Equal(t, want, c.Timeout, "%v", sent)
	}
}

func TestTheLargestFailureIsOnePacketOfWholeRunes(t *testing.T) {
	a := Answer{Kind: KindFailure, ID: 1<<64 - 1, Failure: errors.Remote{
		Code: 1<<16 - 1, Function: strings.Repeat("n", MaxName), Message: strings.Repeat("€", MaxText),
	}}
	encoded := a.Append(nil)
	assert.LessOrEqual(t, len(encoded), peer.MaxDatagram)
	require.True(t, a.Parse(encoded))
	assert.Equal(t, strings.Repeat("€", MaxText/3-1)+"…", a.Failure.Message)
}

func TestTheLastHeaderOfAKeyCounts(t *testing.T) {
	h := Headers(nil).With("a", "1").With("b", "2").With("a", "3")
	assert.Equal(t, "3", h.Get("a"))
	assert.Equal(t, "2", h.Get("b"))
	assert.Empty(t, h.Get("c"))
	assert.Equal(t, "1", h[:len(h)-1].Get("a"), "a pair that is cut short is ignored")
}

// Whatever parses is within the limits, and means the same once it is encoded again.
func FuzzParse(f *testing.F) {
	f.Add(append(fullCall(), 0x91, 0x0a))
	f.Add([]byte{0x80, 1, 0x90})
	f.Add([]byte{0xc2, 1, 1, 100, 7, 0x90})
	f.Add([]byte{0xa1, 0, 1, 'S', 0x90})
	f.Add([]byte{KindFailure, 3, 1, 'F', 0, 'n', 'o'})
	f.Add([]byte{KindReply, 1, 3})
	f.Add([]byte{KindCancel, 1, 1})
	f.Add([]byte{KindBound, 1})
	f.Add([]byte{kindFullFailure, 1, 4, 1, 'k', 1, 'v', 4, 1, 'T', 1, 7, 3, 1, 'F', 1, 'n', 'o'})
	f.Add([]byte{kindFullReply, 4, 1, 'k', 1, 'v', 1, 3})
	f.Add([]byte{KindClosing, 0, 0x80, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		var call, callAgain Call
		if call.Parse(data) {
			require.True(t, IsCall(data))
			require.LessOrEqual(t, len(call.Name), MaxName)
			require.LessOrEqual(t, len(call.Headers.Get("k")), MaxHeaders)
			require.True(t, callAgain.Parse(append(call.AppendHead(nil, string(call.Name)), call.Args...)))
			if call.Has(Request) {
				call.Timeout = max(call.Timeout, time.Millisecond)
			}
			require.Equal(t, call, callAgain)
		}
		var answer, answerAgain Answer
		if answer.Parse(data) {
			require.LessOrEqual(t, len(answer.Failure.Message), MaxText)
			require.True(t, answerAgain.Parse(answer.Append(nil)))
			require.Equal(t, answer, answerAgain)
		}
	})
}
