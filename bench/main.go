// Bench measures Farcall beside its alternatives and prints Markdown tables.
// Run it from its own directory:
//
//	go run .
//
// README.md gives the flags and the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/bench/internal/report"
)

func main() {
	harness.Child(rows())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type settings struct {
	harness.Options
	rows, contenders string
	svg              string
	list, noSkip     bool
}

func parse(args []string) (settings, error) {
	var s settings
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&s.rows, "rows", "*", "the rows to run, as comma-separated `patterns` such as invoke,loss*")
	flags.StringVar(&s.contenders, "contenders", "*", "the contenders to run, as comma-separated `patterns`")
	flags.BoolVar(&s.list, "list", false, "list the rows and their contenders, and run nothing")
	flags.IntVar(&s.Rounds, "rounds", 5, "samples of each contender")
	flags.DurationVar(&s.Duration, "duration", time.Second, "how long a timed sample measures")
	flags.BoolVar(&s.Brief, "brief", false, "run everything once, much smaller, only to check that it works")
	flags.BoolVar(&s.noSkip, "noskip", false, "fail if a rival is not installed")
	flags.StringVar(&s.svg, "svg", "", "write a chart to this `file`")
	flags.StringVar(&s.CPUProfile, "cpuprofile", "", "write each sample's CPU profile into this `directory`")
	flags.StringVar(&s.MemProfile, "memprofile", "", "write each sample's allocation profile into this `directory`")
	_ = flags.Parse(args) // exits on an error
	if s.Brief {
		s.Rounds, s.Duration = 1, 100*time.Millisecond
	}
	switch {
	case flags.NArg() > 0:
		return s, fmt.Errorf("unexpected argument %q: choose rows with -rows", flags.Arg(0))
	case s.Rounds < 1 || s.Duration <= 0:
		return s, errors.New("-rounds and -duration must be positive")
	}
	return s, nil
}

func run(ctx context.Context, args []string, out, progress io.Writer) error {
	s, err := parse(args)
	if err != nil {
		return err
	}
	chosen, err := choose(rows(), s.rows, s.contenders)
	if err != nil {
		return err
	}
	if s.list {
		for _, row := range chosen {
			fmt.Fprintf(out, "%s: %s\n", row.Name, row.Title)
			for _, c := range row.Contenders {
				fmt.Fprintf(out, "\t%s\n", c.Name)
			}
		}
		return nil
	}

	result := report.Report{Method: method(args, s.Options)}
	var failures []error
	for _, row := range chosen {
		outcomes := harness.Measure(ctx, row, s.Options, progress)
		if ctx.Err() != nil { // the rows that finished are still worth printing
			failures = append(failures, errors.New("interrupted"))
			break
		}
		result.Rows = append(result.Rows, report.Row{Row: row, Outcomes: outcomes})
		for _, o := range outcomes {
			if o.Err != nil && (s.noSkip || !errors.Is(o.Err, harness.ErrSkipped)) {
				failures = append(failures, fmt.Errorf("%s, %s: %w", row.Name, o.Contender, o.Err))
			}
		}
	}
	fmt.Fprint(out, result.Markdown())
	if s.svg != "" {
		failures = append(failures, os.WriteFile(s.svg, []byte(result.SVG()), 0o644))
	}
	return errors.Join(failures...)
}

// choose keeps the rows and contenders that match. A pattern that matches
// nothing is a mistake.
func choose(all []harness.Row, rowPatterns, contenderPatterns string) ([]harness.Row, error) {
	rows, contenders := newFilter(rowPatterns), newFilter(contenderPatterns)
	var chosen []harness.Row
	for _, row := range all {
		if !rows.match(row.Name) {
			continue
		}
		row.Contenders = slices.DeleteFunc(row.Contenders, func(c harness.Contender) bool { return !contenders.match(c.Name) })
		if len(row.Contenders) > 0 {
			chosen = append(chosen, row)
		}
	}
	if err := rows.unused("row"); err != nil {
		return nil, err
	}
	return chosen, contenders.unused("contender in those rows")
}

// A filter maps each of its patterns to whether it has matched.
type filter map[string]bool

func newFilter(patterns string) filter {
	f := filter{}
	for pattern := range strings.SplitSeq(patterns, ",") {
		f[pattern] = false
	}
	return f
}

func (f filter) match(name string) (matched bool) {
	for pattern := range f {
		if ok, _ := path.Match(pattern, name); ok { // a malformed pattern is reported as unused
			f[pattern], matched = true, true
		}
	}
	return matched
}

func (f filter) unused(kind string) error {
	for pattern, used := range f {
		if !used {
			return fmt.Errorf("no %s matches %q: -list shows them all", kind, pattern)
		}
	}
	return nil
}

// method says how the figures were taken.
func method(args []string, opts harness.Options) string {
	processor := runtime.GOARCH
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if m := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); m != nil {
			processor = string(m[1])
		}
	}
	text := fmt.Sprintf("`%s` on %d cores (%s), %s, %s. ", strings.Join(append([]string{"go run ."}, args...), " "),
		runtime.GOMAXPROCS(0), processor, runtime.GOOS, runtime.Version())
	if opts.Brief {
		return text + "A brief run does less work than the titles say: its figures mean nothing."
	}
	return text + fmt.Sprintf("Each figure is the median of %d interleaved samples, with their range.", opts.Rounds)
}
