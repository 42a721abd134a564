package association

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/web/internal/link"
)

// The layout of SCTP (RFC 9260), and of FORWARD-TSN (RFC 3758).
const (
	commonHeader   = 12
	checksumOffset = 8
	chunkHeader    = 4
	tsnEnd         = 8 // in DATA, SACK and FORWARD-TSN, a TSN follows the header
	streamOffset   = 8
	dataHeader     = 16

	chunkData       = 0
	chunkInit       = 1
	chunkInitAck    = 2
	chunkSack       = 3
	chunkHeartbeat  = 4
	chunkAbort      = 6
	chunkShutdown   = 7
	chunkError      = 9
	chunkCookieEcho = 10
	chunkCookieAck  = 11
	chunkReconfig   = 130
	chunkForwardTSN = 192

	flagUnordered = 0x04
	flagImmediate = 0x08 // RFC 7053
)

// answerRate is how many chunks a second may draw an answer of their own, and how many at once.
// pion/sctp queues those answers without bound, and reads faster than it writes.
const answerRate = 20

var (
	errRefused = errors.New("a chunk that SCTP's handshake did not agree on")
	errBadData = errors.New("data that is ordered, or on an unknown channel")
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// chunks yields a packet's chunks, without their padding, up to the first that is malformed.
func chunks(packet []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at := commonHeader; at+chunkHeader <= len(packet); {
			size := int(binary.BigEndian.Uint16(packet[at+2:]))
			if size < chunkHeader || at+size > len(packet) || !yield(packet[at:at+size]) {
				return
			}
			at += padded(size)
		}
	}
}

func padded(size int) int { return (size + 3) &^ 3 }

func tsnOf(chunk []byte) uint32 { return binary.BigEndian.Uint32(chunk[chunkHeader:]) }

// appendChunk adds a chunk, which may have been cut short, and its padding.
func appendChunk(packet, chunk []byte) []byte {
	binary.BigEndian.PutUint16(chunk[2:], uint16(len(chunk)))
	return append(append(packet, chunk...), make([]byte, padded(len(chunk))-len(chunk))...)
}

func setChecksum(packet []byte) {
	clear(packet[checksumOffset:commonHeader])
	binary.LittleEndian.PutUint32(packet[checksumOffset:], crc32.Checksum(packet, castagnoli))
}

// A filter stands between pion/sctp and the network, and edits the packets of both
// directions. Each direction is for one goroutine at a time.
type filter struct {
	// Only incoming uses these.
	established bool // the other end has sent its last chunk of the handshake
	answers     *rate.Limiter

	refused atomic.Bool // pion/sctp has sent an ERROR
	// TSNs are kept as counts from our first.
	firstTSN    atomic.Uint32
	sent, acked atomic.Uint32
	hasSent     bool // only outgoing uses it
}

func newFilter() *filter { return &filter{answers: rate.NewLimiter(answerRate, answerRate)} }

// incoming appends to out what pion/sctp may see of a packet, which it changes. The
// error is [carrier.ErrReset] if the other end is closing.
//
// Both channels become stream 0, which keeps their order on a clean path, and spares
// a reader. Nothing that could restart the association or open a stream gets through.
func (f *filter) incoming(out, packet []byte) ([]byte, error) {
	if len(packet) < commonHeader {
		return nil, nil
	}
	if f.refused.Load() {
		return nil, errRefused
	}
	out = append(out, packet[:commonHeader]...)
	var hasSack, hasForward bool // a packet needs only one of each, and both are costly
	for chunk := range chunks(packet) {
		pass := false
		switch kind := chunk[0]; {
		case kind == chunkData:
			if len(chunk) <= dataHeader || chunk[1]&flagUnordered == 0 || binary.BigEndian.Uint16(chunk[streamOffset:]) > 1 {
				return nil, errBadData
			}
			chunk[streamOffset+1], pass = 0, true
		case kind == chunkSack && len(chunk) >= tsnEnd && !hasSack:
			f.sacked(tsnOf(chunk))
			hasSack, pass = true, true
		case kind == chunkForwardTSN && len(chunk) >= tsnEnd && !hasForward:
			chunk = chunk[:tsnEnd] // the rest is about ordered streams
			hasForward, pass = true, true
		case kind == chunkInit, kind == chunkInitAck:
			pass = !f.established && f.answers.Allow()
		case kind == chunkCookieEcho, kind == chunkCookieAck:
			f.established = true
			pass = f.answers.Allow()
		case kind == chunkHeartbeat:
			pass = f.answers.Allow()
		case kind == chunkAbort, kind == chunkShutdown, kind == chunkReconfig: // the last closes a channel
			return nil, carrier.ErrReset
		}
		if pass {
			out = appendChunk(out, chunk)
		}
	}
	if len(out) == commonHeader {
		return nil, nil
	}
	setChecksum(out)
	return out, nil
}

func (f *filter) sacked(cumulativeTSN uint32) {
	acked, through := f.acked.Load(), cumulativeTSN+1-f.firstTSN.Load()
	if through-acked <= f.sent.Load()-acked { // neither stale nor made up
		f.acked.Store(through)
	}
}

// outgoing appends to out what the network is to carry of a packet of pion/sctp's.
//
// To pion/sctp every message is reliable, as its partial reliability answers each SACK
// with a FORWARD-TSN, which draws another SACK. When it sends an unreliable message
// again, one byte of padding takes the message's place. A reliable one asks to be
// acknowledged at once, or its loss would be noticed 200 ms later.
func (f *filter) outgoing(out, packet []byte) []byte {
	out = append(out, packet[:commonHeader]...)
	for chunk := range chunks(packet) {
		if chunk[0] == chunkError {
			f.refused.Store(true)
		}
		if chunk[0] == chunkData {
			again := f.record(tsnOf(chunk))
			if link.Reliable(chunk[dataHeader:]) {
				chunk[1] |= flagImmediate
			} else if again {
				chunk = append(chunk[:dataHeader], 0)
			}
		}
		out = appendChunk(out, chunk)
	}
	setChecksum(out)
	return out
}

// record takes the TSN of a chunk that is leaving, and reports whether it has left before.
func (f *filter) record(tsn uint32) (again bool) {
	if !f.hasSent {
		f.hasSent = true
		f.firstTSN.Store(tsn)
	}
	count := tsn + 1 - f.firstTSN.Load()
	if int32(count-f.sent.Load()) <= 0 {
		return true
	}
	f.sent.Store(count)
	return false
}
