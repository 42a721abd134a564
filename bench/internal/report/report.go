// Package report turns samples into Markdown tables and an SVG chart.
package report

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/farcall/farcall/bench/internal/harness"
)

// A Report is the result of one run of the benchmarks.
type Report struct {
	Method string // the command, the machine and the number of rounds
	Rows   []Row
}

// A Row is a piece of work with its contenders' outcomes.
type Row struct {
	harness.Row
	Outcomes []harness.Outcome
}

func (r Row) median(contender, metric string) (float64, bool) {
	for _, o := range r.Outcomes {
		if o.Contender == contender {
			s, ok := o.Summary(metric)
			return s.Median, ok
		}
	}
	return 0, false
}

// Markdown returns the table of targets, then a table for each row.
func (r Report) Markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n", r.Method)

	targets := table{{"work", "figure", "ours", "rival", "ratio", "target", "met"}}
	for _, row := range r.Rows {
		for _, m := range row.Metrics {
			for _, t := range m.Targets {
				if line := row.judge(m, t); line != nil {
					targets = append(targets, line)
				}
			}
		}
	}
	if len(targets) > 1 {
		fmt.Fprintf(&b, "\n### Targets\n\n%s", targets)
	}
	for _, row := range r.Rows {
		fmt.Fprintf(&b, "\n### %s: %s\n\n%s", row.Name, row.Title, row.table())
	}
	return b.String()
}

// judge returns a target's line in the table, or nil if its subject has no figure.
func (r Row) judge(m harness.Metric, t harness.Target) []string {
	ours, ok := r.median(t.Subject, m.Name)
	if !ok {
		return nil
	}
	value, rival, ratio, unit := ours, "", "", m.Unit
	if t.Rival != "" {
		theirs, ok := r.median(t.Rival, m.Name)
		rival, unit = t.Rival+" not measured", "×"
		if value = math.NaN(); ok {
			value = ours / theirs
			rival, ratio = t.Rival+" "+quantity(theirs, m.Unit), quantity(value, unit)
		}
	}
	sign, met := "≤ ", value <= t.Bound
	if m.HigherIsBetter {
		sign, met = "≥ ", value >= t.Bound
	}
	verdict := "**no**"
	if met {
		verdict = "yes"
	} else if math.IsNaN(value) {
		verdict = "unknown"
	}
	return []string{r.Name, m.Name, t.Subject + " " + quantity(ours, m.Unit), rival, ratio, sign + quantity(t.Bound, unit), verdict}
}

func (r Row) table() table {
	t := table{{"contender"}}
	for _, m := range r.Metrics {
		t[0] = append(t[0], heading(m))
	}
	for _, o := range r.Outcomes {
		line := make([]string, len(t[0]))
		line[0] = o.Contender
		for i, m := range r.Metrics {
			if s, ok := o.Summary(m.Name); ok {
				line[i+1] = spread(s)
			}
		}
		if errors.Is(o.Err, harness.ErrSkipped) {
			line[1] = plain(o.Err.Error())
		} else if o.Err != nil {
			line[1] = "**failed**: " + plain(o.Err.Error())
		}
		t = append(t, line)
	}
	return t
}

func heading(m harness.Metric) string {
	if m.Unit == "" {
		return m.Name
	}
	return m.Name + ", " + m.Unit
}

// plain makes a message safe for a table's cell.
func plain(text string) string {
	escape := strings.NewReplacer(`|`, `\|`, `<`, `\<`, `*`, `\*`, `[`, `\[`, "`", "\\`", `\`, `\\`)
	return escape.Replace(strings.Join(strings.Fields(text), " "))
}

func spread(s harness.Summary) string {
	low, high := number(s.Min), number(s.Max)
	if low == high {
		return low
	}
	return fmt.Sprintf("%s (%s–%s)", number(s.Median), low, high)
}

func quantity(v float64, unit string) string { return strings.TrimSpace(number(v) + " " + unit) }

// number writes v to three significant digits, with its thousands separated. Less
// than a thousandth is noise, such as the runtime's own allocations, and is 0.
func number(v float64) string {
	if math.Abs(v) < 0.001 {
		return "0"
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64) // what FormatFloat writes always parses
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	if rounded >= 1000 && !math.IsInf(rounded, 0) {
		for i := len(text) - 3; i > 0; i -= 3 {
			text = text[:i] + "," + text[i:]
		}
	}
	return text
}

// A table's first line is its heading.
type table [][]string

// String pads the cells, so that the table reads well in a terminal too.
func (t table) String() string {
	widths := make([]int, len(t[0]))
	for _, line := range t {
		for i, cell := range line {
			widths[i] = max(widths[i], len([]rune(cell)))
		}
	}
	var b strings.Builder
	for n, line := range t {
		for i, cell := range line {
			fmt.Fprintf(&b, "| %-*s ", widths[i], cell)
		}
		b.WriteString("|\n")
		if n == 0 {
			for _, width := range widths {
				b.WriteString("|" + strings.Repeat("-", width+2))
			}
			b.WriteString("|\n")
		}
	}
	return b.String()
}
