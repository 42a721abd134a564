package ack

import "time"

const assumedRTT = 100 * time.Millisecond

// RTT estimates the round-trip time, as RFC 9002 does. It is all zero before
// the first sample.
type RTT struct {
	Latest   time.Duration
	Smoothed time.Duration
	Variance time.Duration
	// Jitter is the mean difference between one sample and the next.
	Jitter time.Duration

	sampled bool
}

func (r *RTT) add(sample time.Duration) {
	if !r.sampled {
		*r = RTT{Latest: sample, Smoothed: sample, Variance: sample / 4, sampled: true}
		return
	}
	r.Jitter += ((sample - r.Latest).Abs() - r.Jitter) / 16
	r.Variance += ((sample - r.Smoothed).Abs() - r.Variance) / 4
	r.Smoothed += (sample - r.Smoothed) / 8
	r.Latest = sample
}

// Patience is how long an answer that is sent at once may take.
func (r *RTT) Patience() time.Duration {
	if !r.sampled {
		return assumedRTT
	}
	return r.Smoothed + 4*r.Variance + 2*time.Millisecond
}

// lossDelay is the age at which a packet that a later one overtook is lost. It
// is generous, since a wrong verdict reaches the user as a receipt.
func (r *RTT) lossDelay() time.Duration {
	return r.Patience() + max(r.Smoothed, r.Latest)/4
}
