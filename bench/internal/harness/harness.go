// Package harness runs benchmarks side by side.
//
// Every sample runs in a process of its own, so that no contender's heap,
// goroutines or timers are charged to another. That process exits as soon as it
// has its result: a benchmark need not close what it opens.
package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// ErrSkipped marks the error of a contender that is not installed.
var ErrSkipped = errors.New("skipped")

// A Row is one piece of work, and those who compete at it.
type Row struct {
	Name       string // for the command line
	Title      string
	Metrics    []Metric
	Contenders []Contender
}

// A Metric is one figure that a row's contenders report.
type Metric struct {
	Name           string // its key in a Result
	Unit           string
	HigherIsBetter bool
	Targets        []Target
}

// A Target bounds Subject's median at Bound times Rival's, or at Bound itself if
// there is no Rival.
type Target struct {
	Subject, Rival string
	Bound          float64
}

// A Contender is one way to do a row's work.
type Contender struct {
	Name string
	Benchmark
}

// A Benchmark takes one sample.
type Benchmark struct {
	Run func(*Run) (Result, error)

	// Remote, if set, is the half that runs in a second process. See [Run.StartRemote].
	Remote func(*Pipe) error

	// Virtual has Run called inside a testing/synctest bubble.
	Virtual bool
}

// A Result holds one sample's figures by metric name.
type Result map[string]float64

// Options apply to all the samples.
type Options struct {
	Rounds     int           // samples per contender
	Duration   time.Duration // of the measured part of a timed sample
	Brief      bool          // shrink the work, to check that it runs
	CPUProfile string        // directory for CPU profiles, or ""
	MemProfile string        // directory for allocation profiles, or ""
}

// An Outcome is what became of one contender in one row.
type Outcome struct {
	Contender string
	Samples   []Result
	Err       error // why sampling stopped; wraps ErrSkipped if it is not installed
}

// A Summary describes one metric over a contender's samples.
type Summary struct{ Median, Min, Max float64 }

// Summary returns false if the contender failed, or has no such figure.
func (o Outcome) Summary(metric string) (Summary, bool) {
	var values []float64
	for _, sample := range o.Samples {
		if v, ok := sample[metric]; ok {
			values = append(values, v)
		}
	}
	if o.Err != nil || len(values) == 0 {
		return Summary{}, false
	}
	slices.Sort(values)
	last := len(values) - 1
	return Summary{(values[last/2] + values[(last+1)/2]) / 2, values[0], values[last]}, true
}

// Measure samples a row's contenders in turns, so that a slow spell of the
// machine falls on all of them, and logs each sample to progress.
func Measure(ctx context.Context, row Row, opts Options, progress io.Writer) []Outcome {
	outcomes := make([]Outcome, len(row.Contenders))
	for round := range opts.Rounds {
		for turn := range outcomes {
			i := (turn + round) % len(outcomes) // nobody always goes first
			o := &outcomes[i]
			if o.Err != nil {
				continue
			}
			o.Contender = row.Contenders[i].Name
			result, err := sample(ctx, job{Options: opts, Row: row.Name, Contender: o.Contender, Round: round})
			fmt.Fprintf(progress, "%s %d/%d %s:", row.Name, round+1, opts.Rounds, o.Contender)
			if o.Err = err; err != nil {
				fmt.Fprintln(progress, "", err)
				continue
			}
			o.Samples = append(o.Samples, result)
			for _, m := range row.Metrics {
				if v, ok := result[m.Name]; ok {
					fmt.Fprintf(progress, "  %s %.4g %s", m.Name, v, m.Unit)
				}
			}
			fmt.Fprintln(progress)
		}
	}
	return outcomes
}
