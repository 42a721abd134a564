package congestion

import "time"

const (
	// The shortest and the longest stretch of competition between two probes, in round trips.
	minRivalry, maxRivalry = 3, 16
	// Stretches end on a multiple of a period, which is a power of two between these.
	minPeriod, maxPeriod time.Duration = 1 << 28, 1 << 32 // about 0.27 s and 4.3 s
)

// A rivalry is the competitive mode, in which a queue is no reason to cut the window.
// It lasts for a stretch, and then comes another probe, so a wrong verdict is soon put right.
//
// Stretches end at round times on the wall clock. Connections that have taken
// each other for a rival therefore probe together, and see the queue give way.
type rivalry struct {
	epoch   time.Duration // the wall clock at time 0
	until   time.Duration // the end of the stretch
	length  int           // of the stretch, in round trips; 0 if no rival is known
	doubted bool          // the latest probe saw no rival
	peak    time.Duration // the longest queue in it
}

func (r *rivalry) competing(now time.Duration) bool { return now < r.until }

// losing reports whether probes in a row have found the rival to have far more than we do.
func (r *rivalry) losing(now time.Duration) bool { return r.competing(now) && r.length > minRivalry }

// recent reports whether a rival has been found, and not yet ruled out.
func (r *rivalry) recent() bool { return r.length > 0 }

// prolong begins a stretch twice as long as the last, or with brief, the shortest.
func (r *rivalry) prolong(brief bool, roundTrip, now time.Duration) {
	r.length = min(max(2*r.length, minRivalry), maxRivalry)
	if brief {
		r.length = minRivalry
	}
	r.doubted = false
	period := minPeriod
	for period < time.Duration(r.length)*roundTrip && period < maxPeriod {
		period *= 2
	}
	r.endOn(period, now)
}

func (r *rivalry) endOn(period, now time.Duration) {
	r.until, r.peak = now+period-(r.epoch+now)%period, 0
}

// doubt leaves just enough time for a second probe to find a different moment.
func (r *rivalry) doubt(now time.Duration) {
	r.doubted = true
	r.endOn(2*minPeriod, now)
}

// forget returns to the default mode.
func (r *rivalry) forget() { *r = rivalry{epoch: r.epoch} }

// endRound ends the stretch early if the rival may have left. limited says whether the round used the window.
func (r *rivalry) endRound(queue time.Duration, limited bool) {
	r.peak = max(r.peak, queue)
	if queue < minFall || limited && queue < r.peak/2 {
		r.until = 0
	}
}
