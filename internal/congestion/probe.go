package congestion

import "time"

const (
	// Parts of a queue. fairShare is under a half, so that of two connections
	// that have come to compete with each other, one always gives way.
	nearShare, fairShare, mostShare = 0.35, 0.45, 0.75
	// minFall is the least change of the round trip that can be told from chance.
	minFall = 8 * time.Millisecond
	// probePause is two ticks at 30 Hz, so that the pauses of several games overlap.
	probePause = 66 * time.Millisecond
	// probeSamples is how many round-trip samples a cut has to show its effect.
	probeSamples = 3
)

// A verdict says whose a queue is.
type verdict int

const (
	pending verdict = iota
	ours            // all of it, or nearly
	shared          // there is a rival, and we have our share or more
	foreign         // there is a rival, and we have less than our share
	unknown         // the queue had gone already, or the cut held nothing back
)

// A probe finds out whose a queue is. After a cut, nothing is sent until the
// bytes in flight have fallen to the new window. Meanwhile the queue loses our
// bytes and nobody else's. So the round trips of the packets on either side of
// that pause tell our share, whatever the link's rate was a moment earlier.
type probe struct {
	active bool
	at     time.Duration // of the cut
	undo   window        // as it would be without the cut

	resumeAt time.Duration // the end of a pause that takes the place of a cut; otherwise 0
	resumed  bool          // a packet has been sent since the probe began

	first    time.Duration // the round trip when it began
	flight   int           // bytes sent before the cut that have arrived since
	before   time.Duration // the round trip of the last of them
	beforeAt time.Duration // when that was sent
	after    int           // bytes that have arrived after that
	samples  int           // round trips of packets sent after the cut
	share    float64       // the most of the queue that they have shown to be ours
	clear    bool          // one of them could tell
}

// onlyPaused reports whether the probe has left the window as it was.
func (p *probe) onlyPaused() bool { return p.resumeAt != 0 }

func (p *probe) acked(size int, sentAt time.Duration) {
	if sentAt <= p.at {
		p.flight += size
	}
	p.after += size
}

// sample takes the round trip of a packet sent at sentAt.
func (p *probe) sample(rtt, sentAt time.Duration, d *delay) verdict {
	if sentAt <= p.at {
		p.before, p.beforeAt, p.after = rtt, sentAt, 0
		return pending
	}
	short := d.empty() + minFall
	if p.before < short {
		return unknown
	}
	// If all of the queue were ours, it would be shorter by the pause, less the time that the new bytes take.
	service := time.Duration(float64(p.before) * float64(p.after) / float64(max(p.flight, packet)))
	expected := min(sentAt-p.beforeAt-service, p.before-d.base)
	if expected > minFall {
		p.share, p.clear = max(p.share, float64(p.before-rtt)/float64(expected)), true
	}
	p.samples++
	switch {
	case p.clear && rtt < short, p.share > mostShare:
		return ours
	case p.samples < probeSamples:
		return pending
	case !p.onlyPaused() && rtt > p.first*3/2+minTarget:
		return ours // the link has slowed down meanwhile, which spoils the measurement
	case !p.clear:
		return unknown
	case p.share > fairShare:
		return shared
	default:
		return foreign
	}
}
