package report_test

import (
	"encoding/xml"
	"errors"
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/bench/internal/report"
)

var sample = report.Report{Method: "a & b", Rows: []report.Row{{
	Row: harness.Row{Name: "calls", Title: "Calls <fast>", Metrics: []harness.Metric{
		{Name: "rate", Unit: "calls/s", HigherIsBetter: true, Targets: []harness.Target{
			{Subject: "farcall", Rival: "slow", Bound: 2},
			{Subject: "farcall", Rival: "slow", Bound: 6},
			{Subject: "farcall", Rival: "absent", Bound: 1},
		}},
		{Name: "memory", Unit: "KB", Targets: []harness.Target{{Subject: "farcall", Bound: 96}}},
	}},
	Outcomes: []harness.Outcome{
		{Contender: "slow", Samples: []harness.Result{{"rate": 400_000}}},
		{Contender: "farcall", Samples: []harness.Result{{"rate": 1_234_567, "memory": 97.25}, {"rate": 999_999}, {"rate": 1_200_000}}},
		{Contender: "absent", Err: fmt.Errorf("%w: needs a tool", harness.ErrSkipped)},
		{Contender: "broken", Samples: []harness.Result{{"rate": 9e9}}, Err: errors.New("a|b\n<c>")},
	},
}}}

func TestMarkdownJudgesTargetsAndShowsEveryOutcome(t *testing.T) {
	text := regexp.MustCompile(` +`).ReplaceAllString(sample.Markdown(), " ")
	for _, line := range []string{
		"| farcall 1,200,000 calls/s | slow 400,000 calls/s | 3 × | ≥ 2 × | yes |",
		"| 3 × | ≥ 6 × | **no** |",
		"| absent not measured | | ≥ 1 × | unknown |",
		"| farcall 97.2 KB | | | ≤ 96 KB | **no** |",
		"| farcall | 1,200,000 (1,000,000–1,230,000) | 97.2 |",
		"| absent | skipped: needs a tool | |",
		`| broken | **failed**: a\|b \<c> | |`,
	} {
		assert.Contains(t, text, line)
	}
}

func TestTheChartIsValidXMLWithTheBestBarFirstAndToScale(t *testing.T) {
	var chart struct {
		Bars []struct {
			Text []string `xml:"text"`
			Rect struct {
				Width float64 `xml:"width,attr"`
			} `xml:"rect"`
		} `xml:"g>g"`
	}
	require.NoError(t, xml.Unmarshal([]byte(sample.SVG()), &chart))
	require.Len(t, chart.Bars, 2)
	assert.Equal(t, []string{"farcall", "1,200,000"}, chart.Bars[0].Text)
	assert.InDelta(t, 3, chart.Bars[0].Rect.Width/chart.Bars[1].Rect.Width, 0.01)
}

func TestALongNameMovesTheBarsAndNotTheirEnd(t *testing.T) {
	extent := func(rival string) (start int, end float64) {
		row := sample.Rows[0]
		row.Outcomes = []harness.Outcome{{Contender: rival, Samples: []harness.Result{{"rate": 1}}}}
		var chart struct {
			Bar struct {
				Transform string `xml:"transform,attr"`
				Rect      struct {
					Width float64 `xml:"width,attr"`
				} `xml:"rect"`
			} `xml:"g>g"`
		}
		require.NoError(t, xml.Unmarshal([]byte(report.Report{Rows: []report.Row{row}}.SVG()), &chart))
		_, err := fmt.Sscanf(chart.Bar.Transform, "translate(%d", &start)
		require.NoError(t, err)
		return start, float64(start) + chart.Bar.Rect.Width
	}
	shortStart, shortEnd := extent("udp")
	longStart, longEnd := extent("a-rival-with-a-very-long-name")
	assert.Greater(t, longStart, shortStart)
	assert.InDelta(t, shortEnd, longEnd, 0.1)
}
