package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/bench/internal/harness"
)

func TestEveryTargetNamesContendersOfItsRow(t *testing.T) {
	for _, row := range rows() {
		names := []string{""} // an absolute target has no rival
		for _, c := range row.Contenders {
			assert.NotContains(t, names, c.Name, row.Name)
			names = append(names, c.Name)
		}
		for _, m := range row.Metrics {
			for _, target := range m.Targets {
				assert.Subset(t, names, []string{target.Subject, target.Rival}, row.Name)
			}
		}
	}
}

func TestPatternsChooseRowsAndContenders(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), []string{"-rows", "invoke,loss*", "-contenders", "udp", "-brief"}, &out, io.Discard))
	assert.Regexp(t, `\| udp +\| \d`, out.String())
	assert.Equal(t, 1, strings.Count(out.String(), "###"))
}

func TestAPatternThatMatchesNothingIsAnError(t *testing.T) {
	assert.ErrorContains(t, run(t.Context(), []string{"-rows", "invoke,typo"}, io.Discard, io.Discard), `no row matches "typo"`)
	assert.ErrorContains(t, run(t.Context(), []string{"-rows", "bulk", "-contenders", "enet"}, io.Discard, io.Discard), `"enet"`)
}

func TestMissingRivalsAreSkippedUnlessRequired(t *testing.T) {
	t.Setenv("PATH", "")
	t.Setenv("CC", "")
	args := []string{"-rows", "oneway,arena", "-contenders", "enet,colyseus"}
	var out strings.Builder
	require.NoError(t, run(t.Context(), args, &out, io.Discard))
	assert.Equal(t, 2, strings.Count(out.String(), "skipped: needs"))
	assert.ErrorIs(t, run(t.Context(), append(args, "-noskip"), io.Discard, io.Discard), harness.ErrSkipped)
}

func TestMain(m *testing.M) {
	harness.Child(rows())
	m.Run()
}
