package report

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/farcall/farcall/bench/internal/harness"
)

// The chart's layout, in pixels.
const (
	columns     = 2
	margin      = 20
	panelWidth  = 450
	labelWidth  = 110 // the least; longer names shorten the bars
	labelGap    = 8
	letterWidth = 7   // a little over the mean, in bold
	barsEnd     = 370 // leaves room for a figure
	barHeight   = 14
	lineHeight  = 20
	titleHeight = 44
)

// A panel compares the contenders on one metric.
type panel struct {
	row    Row
	metric harness.Metric
	bars   []bar
}

type bar struct {
	name string
	ours bool
	harness.Summary
}

// panels has one for each metric with a target against a rival, the best bar first.
func (r Report) panels() []panel {
	var panels []panel
	for _, row := range r.Rows {
		for _, m := range row.Metrics {
			if !slices.ContainsFunc(m.Targets, func(t harness.Target) bool { return t.Rival != "" }) {
				continue
			}
			p := panel{row: row, metric: m}
			for _, o := range row.Outcomes {
				if s, ok := o.Summary(m.Name); ok {
					p.bars = append(p.bars, bar{o.Contender, strings.HasPrefix(o.Contender, "farcall"), s})
				}
			}
			slices.SortStableFunc(p.bars, func(a, b bar) int { return cmp.Compare(a.Median, b.Median) })
			if m.HigherIsBetter {
				slices.Reverse(p.bars)
			}
			if slices.ContainsFunc(p.bars, func(b bar) bool { return !b.ours }) {
				panels = append(panels, p)
			}
		}
	}
	return panels
}

// SVG returns bar charts of the medians, with a line from the least sample to the greatest.
func (r Report) SVG() string {
	var body strings.Builder
	top := margin
	for panels := range slices.Chunk(r.panels(), columns) {
		tallest := 0
		for column, p := range panels {
			fmt.Fprintf(&body, "<g transform=\"translate(%d %d)\">\n%s</g>\n", margin+column*panelWidth, top, p.svg())
			tallest = max(tallest, len(p.bars))
		}
		top += titleHeight + tallest*lineHeight + margin
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="12" fill="#1f2328">
<title>Farcall and its alternatives</title>
<desc>%[3]s</desc>
<rect width="100%%" height="100%%" fill="#fff"/>
%[4]s</svg>
`, 2*margin+columns*panelWidth, top, html.EscapeString(r.Method), &body)
}

func (p panel) svg() string {
	var b strings.Builder
	better := "lower"
	if p.metric.HigherIsBetter {
		better = "higher"
	}
	fmt.Fprintf(&b, "<text y=\"14\" font-size=\"13\" font-weight=\"bold\">%s</text>\n", html.EscapeString(p.row.Title))
	fmt.Fprintf(&b, "<text y=\"32\" fill=\"#59636e\">%s (%s is better)</text>\n", html.EscapeString(heading(p.metric)), better)

	greatest, barsStart := 0.0, labelWidth
	for _, bar := range p.bars {
		greatest = max(greatest, bar.Max)
		barsStart = max(barsStart, len(bar.name)*letterWidth+labelGap)
	}
	scale := float64(barsEnd-barsStart) / cmp.Or(greatest, 1)
	for i, bar := range p.bars {
		fill, weight := "#b6bec7", "normal"
		if bar.ours {
			fill, weight = "#0969da", "bold"
		}
		fmt.Fprintf(&b, `<g transform="translate(%d %d)" font-weight="%s">`, barsStart, titleHeight+i*lineHeight, weight)
		fmt.Fprintf(&b, `<text x="%d" y="11" text-anchor="end">%s</text>`, -labelGap, html.EscapeString(bar.name))
		fmt.Fprintf(&b, `<rect width="%.1f" height="%d" fill="%s"/>`, bar.Median*scale, barHeight, fill)
		fmt.Fprintf(&b, `<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`, bar.Min*scale, barHeight/2, bar.Max*scale)
		fmt.Fprintf(&b, "<text x=\"%.1f\" y=\"11\">%s</text></g>\n", bar.Max*scale+6, number(bar.Median))
	}
	return b.String()
}
