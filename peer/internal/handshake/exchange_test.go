package handshake

import (
	"context"
	"crypto/tls"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/dtls/v3/pkg/crypto/selfsign"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A meeting is two exchanges, with a path that drops the nth packet to cross it.
type meeting struct {
	client, server             *Exchange
	cert                       tls.Certificate
	packets                    atomic.Int32
	beforeFinish               int32 // packets
	clientResult, serverResult Result
	clientErr, serverErr       error
}

func meet(t *testing.T, drop int32, verify func([][]byte) error) *meeting {
	m := &meeting{}
	var err error
	m.cert, err = selfsign.GenerateSelfSigned()
	require.NoError(t, err)
	path := func(to **Exchange) func([]byte) {
		return func(records []byte) {
			n := m.packets.Add(1)
			assert.LessOrEqual(t, len(records)+FlightOverhead, 1200)
			if n == 1 {
				assert.True(t, (&Packet{Body: records}).Opens())
			}
			if n != drop {
				(*to).Feed(records)
			}
		}
	}
	m.client, m.server = NewExchange(path(&m.server)), NewExchange(path(&m.client))
	t.Cleanup(m.client.Close)
	t.Cleanup(m.server.Close)

	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	done := make(chan struct{})
	go func() {
		m.serverResult, m.serverErr = m.server.Server(ctx, m.cert, false, NewTurns(1))
		m.beforeFinish = m.packets.Load()
		m.server.Finish()
		close(done)
	}()
	m.clientResult, m.clientErr = m.client.Client(ctx, nil, verify)
	<-done
	return m
}

func trust([][]byte) error { return nil }

func TestExchangeYieldsMirroredKeysWhicheverFlightIsLost(t *testing.T) {
	for drop := range int32(5) {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			m := meet(t, drop, trust)
			require.NoError(t, errors.Join(m.clientErr, m.serverErr))
			assert.LessOrEqual(t, time.Since(start), ResendInterval)
			c, s := m.clientResult.Keys, m.serverResult.Keys
			assert.Equal(t, c.LocalMasterKey, s.RemoteMasterKey)
			assert.Equal(t, c.RemoteMasterSalt, s.LocalMasterSalt)
			assert.NotEqual(t, c.LocalMasterKey, c.RemoteMasterKey)
			assert.Equal(t, m.cert.Certificate, m.clientResult.Certificates)
		})
	}
}

// pion/dtls would add a flight pair for its own cookie, and an alert on closing.
func TestExchangeTakesFourPacketsAndClosesInSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := meet(t, 0, trust)
		m.client.Close()
		m.server.Close()
		time.Sleep(time.Minute)
		assert.EqualValues(t, 4, m.packets.Load())
	})
}

func TestTheLastFlightWaitsForFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := meet(t, 0, trust)
		require.NoError(t, errors.Join(m.clientErr, m.serverErr))
		assert.Equal(t, m.beforeFinish+1, m.packets.Load())
	})
}

func TestFailedVerificationEndsBothSidesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		distrust := errors.New("distrust")
		m := meet(t, 0, func([][]byte) error { return distrust })
		assert.ErrorIs(t, m.clientErr, distrust)
		require.Error(t, m.serverErr)
		assert.NotErrorIs(t, m.serverErr, context.DeadlineExceeded)
	})
}

func TestExchangeTakesBoundedInputAndMoreOfWhatItHasSeen(t *testing.T) {
	// A plain handshake record of 1,000 bytes, with a sequence number and a body.
	record := func(sequence, body int) []byte {
		b := append([]byte{22, 0xfe, 0xfd, 0, 0, 0, 0, 0, 0, byte(sequence >> 8), byte(sequence), 987 >> 8, 987 & 0xff}, make([]byte, 987)...)
		b[20], b[21] = byte(body>>8), byte(body)
		return b
	}
	for name, c := range map[string]struct {
		packet func(i int) []byte
		limit  int
	}{
		"junk":     {func(int) []byte { return make([]byte, 1000) }, maxInput},
		"new":      {func(i int) []byte { return record(i, i) }, maxInput},
		"repeated": {func(i int) []byte { return record(i, 0) }, maxRepeated + 1000},
	} {
		e, taken := NewExchange(nil), 0
		for i := range 2000 {
			e.Feed(c.packet(i))
			if len(e.pipe.in) > 0 {
				taken += len(<-e.pipe.in)
			}
		}
		assert.InDelta(t, c.limit-500, taken, 500, name)
		e.Close()
	}
}

func TestTurnEndsWhenGivenBackOrByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, start := NewTurns(1), time.Now()
		turns.take(nil)()
		overstayed := turns.take(nil)
		assert.Zero(t, time.Since(start))

		end := turns.take(nil)
		assert.Equal(t, turnLength, time.Since(start))
		overstayed()
		assert.Len(t, turns, 1)
		end()
		assert.Empty(t, turns)
	})
}
