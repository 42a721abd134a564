package inbound

import (
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/farcall/farcall/peer"
)

// LineageHeader is the header in which a nested request carries its [Lineage].
const LineageHeader = "farcall-for"

// A Lineage says whom a nested request serves. It holds a [Mark] for each peer at
// which a request's handler led to it. Nil means that this is not known, as when
// the chain has passed through a peer of wire version 1.
type Lineage []byte

// A Mark stands for a peer, and tells others nothing about it.
type Mark [8]byte

// maxMarks bounds a lineage. A chain through more peers has an unknown one.
const maxMarks = 16

var markSeed = maphash.MakeSeed()

// MarkOf returns a peer's mark.
func MarkOf(p *peer.Peer) (m Mark) {
	binary.BigEndian.PutUint64(m[:], maphash.Comparable(markSeed, p))
	return m
}

func (l Lineage) known() bool {
	return l != nil && len(l)%len(Mark{}) == 0 && len(l) <= maxMarks*len(Mark{})
}

// mayInclude reports whether the request can be one that a handler of the marked peer has led to.
func (l Lineage) mayInclude(m Mark) bool {
	if !l.known() {
		return true
	}
	for mark := range slices.Chunk(l, len(m)) {
		if Mark(mark) == m {
			return true
		}
	}
	return false
}

// MaxLineage is room enough for any lineage that AppendLineage appends.
const MaxLineage = (maxMarks + 1) * len(Mark{})

// AppendLineage appends the lineage of the requests that the handler makes, and reports whether it is known.
func (h Handle) AppendLineage(b []byte) (_ Lineage, known bool) {
	if h.IsZero() {
		return b, true
	}
	if !h.lineage.known() {
		return b, false
	}
	b = append(b, h.lineage...)
	if own := h.requests.cfg.Mark; !h.lineage.mayInclude(own) {
		b = append(b, own[:]...)
	}
	return b, len(b) <= maxMarks*len(Mark{})
}
