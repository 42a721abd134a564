// Package work holds the workloads. Each drives a contender through a small
// interface, checks what comes out, and reports its figures under the names below.
package work

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// The names of the metrics.
const (
	P50        = "p50"
	P99        = "p99"
	Rate       = "rate"
	Throughput = "throughput"
	CPU        = "CPU"
	Allocs     = "allocations"
	Allocated  = "allocated"
	Memory     = "memory"
	Goroutines = "goroutines"
	Delivered  = "delivered"
	Wire       = "on the wire"
)

// patience is how long a workload waits for messages that it has sent.
const patience = 30 * time.Second

// warmUp returns how long to run before a measurement of the given length.
func warmUp(measured time.Duration) time.Duration { return measured / 4 }

// percentile sorts times and returns the one that the fraction p of them do not exceed.
func percentile(times []time.Duration, p float64) time.Duration {
	slices.Sort(times)
	return times[min(int(p*float64(len(times))), len(times)-1)]
}

// A pattern is the expected content of messages: a number, then fixed random bytes.
type pattern []byte

const numberSize = 4

func newPattern(size int) pattern {
	p := make(pattern, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p) // never fails
	return p
}

// message writes message number n over buf and returns it.
func (p pattern) message(buf []byte, n int) []byte {
	return append(binary.BigEndian.AppendUint32(buf[:0], uint32(n)), p[numberSize:]...)
}

// number checks msg and returns its number.
func (p pattern) number(msg []byte) (int, error) {
	if len(msg) != len(p) || !bytes.Equal(msg[numberSize:], p[numberSize:]) {
		return 0, fmt.Errorf("a message of %d bytes arrived damaged, with %d", len(p), len(msg))
	}
	return int(binary.BigEndian.Uint32(msg)), nil
}

// expect checks that msg is message number want.
func (p pattern) expect(msg []byte, want int) error {
	got, err := p.number(msg)
	if err == nil && got != want {
		err = fmt.Errorf("message %d arrived in place of %d", got, want)
	}
	return err
}

// await waits for count to reach want.
func await(count func() int64, want int) error {
	for deadline := time.Now().Add(patience); count() < int64(want); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			break
		}
	}
	if got := count(); got != int64(want) {
		return fmt.Errorf("%d messages arrived of %d sent", got, want)
	}
	return nil
}
