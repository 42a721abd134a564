package cmdline

import (
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

type settings struct {
	loud bool
	n    int
	wait time.Duration
	loss float64
}

func parse(line string) (s settings, rest string, err error) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.BoolVar(&s.loud, "loud", false, "")
	flags.Var(Int(&s.n, -5, 5), "n", "")
	flags.Var(Duration(&s.wait, 0, time.Minute), "wait", "")
	flags.Var(Fraction(&s.loss), "loss", "")
	args, err := Parse(flags, strings.Fields(line))
	return s, strings.Join(args, " "), err
}

func TestFlagsMayStandAnywhere(t *testing.T) {
	for _, c := range []struct {
		line, rest string
		want       settings
	}{
		{"--loud a --n 2 b -wait=1s", "a b", settings{loud: true, n: 2, wait: time.Second}},
		{"-1 -2.5e3 - --n -3", "-1 -2.5e3 -", settings{n: -3}},
		{"a -- --loud -- b", "a --loud -- b", settings{}},
		{"--loud=false --loss 25%", "", settings{loss: 0.25}},
		{"--loss=0.5", "", settings{loss: 0.5}},
	} {
		got, rest, err := parse(c.line)
		assert.NoError(t, err, c.line)
		assert.Equal(t, c.want, got, c.line)
		assert.Equal(t, c.rest, rest, c.line)
	}
}

func TestAMistakeIsNamedAndLaterFlagsAreStillSet(t *testing.T) {
	for line, want := range map[string]string{
		"--nope --loud":     "there is no flag --nope",
		"--loud --n":        "--n needs a value",
		"--n 6 --loud":      `--n "6": want a whole number from -5 to 5`,
		"--wait 3 --loud":   "want a duration such as 250ms",
		"--loss 5 --loud":   "or a percentage",
		"--loss NaN --loud": "or a percentage",
	} {
		got, _, err := parse(line)
		assert.ErrorContains(t, err, want)
		assert.True(t, got.loud, line)
	}
}
