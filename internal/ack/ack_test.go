package ack_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/ack"
	"github.com/farcall/farcall/internal/wire"
)

func overTheWire(t *testing.T, received *ack.Ranges, delay time.Duration) *ack.Ack {
	var a ack.Ack
	r := wire.Read(received.Append(nil, delay))
	a.Parse(&r)
	require.True(t, r.OK() && !r.More())
	return &a
}

func TestEachPacketGetsOneTrueVerdict(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var ledger ack.Ledger[int]
		var received ack.Ranges
		const count = 30 // too few for more runs than an acknowledgement holds
		want, got := map[int]bool{}, map[int]bool{}
		for n := range count {
			ledger.Add(ack.Packet[int]{Number: uint64(n), Size: 100, Cargo: n})
		}
		for _, n := range rng.Perm(count) {
			if want[n] = n == count-1 || rng.IntN(3) > 0; want[n] {
				received.Add(uint64(n))
			}
		}
		settle := func(p *ack.Packet[int], arrived bool) {
			require.NotContains(t, got, p.Cargo)
			got[p.Cargo] = arrived
		}
		a := overTheWire(t, &received, 10*time.Millisecond)
		assert.True(t, ledger.Acknowledge(a, 50*time.Millisecond, settle))
		assert.False(t, ledger.Acknowledge(a, 60*time.Millisecond, settle))
		assert.Equal(t, 40*time.Millisecond, ledger.RTT.Smoothed)
		ledger.Expire(time.Second, settle)
		require.Equal(t, want, got)
		assert.Zero(t, ledger.InFlight)
	}
}

func TestPacketIsLostOnlyWellAfterALaterOneArrived(t *testing.T) {
	var ledger ack.Ledger[struct{}]
	ignore := func(*ack.Packet[struct{}], bool) {}
	ledger.Add(ack.Packet[struct{}]{Number: 0, Size: 1})
	ledger.Add(ack.Packet[struct{}]{Number: 1, Size: 1})
	assert.Zero(t, ledger.Expire(time.Hour, ignore))

	var received ack.Ranges
	received.Add(1)
	ledger.Acknowledge(overTheWire(t, &received, 0), 50*time.Millisecond, ignore)
	due := ledger.Expire(50*time.Millisecond, ignore)
	assert.Greater(t, due, 50*time.Millisecond)
	assert.Zero(t, ledger.Lost)
	ledger.Expire(due, ignore)
	assert.EqualValues(t, 1, ledger.Lost)
}

func TestRunsThatWereReportedOftenAreForgottenButNeverTheNewest(t *testing.T) {
	encode := func(numbers ...uint64) []byte {
		var r ack.Ranges
		for _, n := range numbers {
			r.Add(n)
		}
		return r.Append(nil, 0)
	}
	var r ack.Ranges
	report := func(times int) {
		for range times {
			r.Reported()
		}
	}
	r.Add(1)
	r.Add(3)
	report(32)
	r.Add(5)
	report(31)
	assert.Equal(t, encode(1, 3, 5), r.Append(nil, 0))
	report(1)
	assert.Equal(t, encode(3, 5), r.Append(nil, 0))
	report(1000)
	assert.Equal(t, encode(5), r.Append(nil, 0))
}
