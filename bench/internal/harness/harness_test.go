package harness_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/bench/internal/harness"
)

var samplesInProcess float64

var benchmarks = map[string]harness.Benchmark{
	"counts": {Run: func(r *harness.Run) (harness.Result, error) {
		samplesInProcess++
		return harness.Result{"square": float64(r.Round * r.Round), "samples": samplesInProcess}, nil
	}},
	"virtual": {Virtual: true, Run: func(r *harness.Run) (harness.Result, error) {
		since := r.Start()
		time.Sleep(24 * time.Hour)
		return harness.Result{"hours": since().Wall.Hours()}, nil
	}},
	"remote": {
		Run: func(r *harness.Run) (harness.Result, error) {
			pipe, err := r.StartRemote()
			if err != nil {
				return nil, err
			}
			var pid int
			err = pipe.Receive(&pid)
			return harness.Result{"here": float64(os.Getpid()), "there": float64(pid)}, err
		},
		Remote: func(p *harness.Pipe) error { return p.Send(os.Getpid()) },
	},
	"skips": {Run: func(*harness.Run) (harness.Result, error) {
		return nil, fmt.Errorf("%w: needs a tool", harness.ErrSkipped)
	}},
	"fails": {Run: func(r *harness.Run) (harness.Result, error) {
		if r.Round == 1 {
			go harness.Fail(errors.New("wrong sum"))
			time.Sleep(time.Hour)
		}
		return harness.Result{"n": 1}, nil
	}},
	"crashes": {Run: func(*harness.Run) (harness.Result, error) {
		os.Exit(3)
		return nil, nil
	}},
}

func rowOf(names ...string) harness.Row {
	row := harness.Row{Name: "row"}
	for _, name := range names {
		row.Contenders = append(row.Contenders, harness.Contender{Name: name, Benchmark: benchmarks[name]})
	}
	return row
}

func TestMain(m *testing.M) {
	harness.Child([]harness.Row{rowOf("counts", "virtual", "remote", "skips", "fails", "crashes")})
	m.Run()
}

func TestSamplesTakeTurnsEachInItsOwnProcess(t *testing.T) {
	var log strings.Builder
	got := harness.Measure(t.Context(), rowOf("counts", "remote"), harness.Options{Rounds: 4}, &log)
	assert.True(t, strings.HasPrefix(log.String(), "row 1/4 counts:\nrow 1/4 remote:\nrow 2/4 remote:\nrow 2/4 counts:\n"), log.String())

	squares, _ := got[0].Summary("square")
	assert.Equal(t, harness.Summary{Median: 2.5, Min: 0, Max: 9}, squares)
	samples, _ := got[0].Summary("samples")
	assert.Equal(t, 1.0, samples.Max)

	require.NoError(t, got[1].Err)
	assert.NotZero(t, got[1].Samples[0]["there"])
	assert.NotEqual(t, got[1].Samples[0]["here"], got[1].Samples[0]["there"])
}

func TestSkipsFailuresAndCrashesAreToldApartAndGiveNoFigure(t *testing.T) {
	got := harness.Measure(t.Context(), rowOf("skips", "fails", "crashes"), harness.Options{Rounds: 3}, io.Discard)
	assert.ErrorIs(t, got[0].Err, harness.ErrSkipped)
	assert.EqualError(t, got[0].Err, "skipped: needs a tool")
	assert.EqualError(t, got[1].Err, "wrong sum")
	assert.ErrorContains(t, got[2].Err, "exit status 3")
	_, ok := got[1].Summary("n")
	assert.False(t, ok)
}

func TestAVirtualSampleCanBeProfiled(t *testing.T) {
	dir := t.TempDir()
	got := harness.Measure(t.Context(), rowOf("virtual"), harness.Options{Rounds: 1, CPUProfile: dir, MemProfile: dir}, io.Discard)
	require.NoError(t, got[0].Err)
	assert.Equal(t, []harness.Result{{"hours": 24}}, got[0].Samples)
	for _, name := range []string{"row.virtual.1.cpu.pprof", "row.virtual.1.mem.pprof"} {
		profile, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.NotEmpty(t, profile)
	}
}
