package skip

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A recorder counts skips, and goes on.
type recorder struct {
	testing.TB
	skips int
}

func (r *recorder) Skip(...any) { r.skips++ }

func TestEachReasonIsShownOnce(t *testing.T) {
	announced.Clear()
	terminal = filepath.Join(t.TempDir(), "terminal")
	require.NoError(t, os.WriteFile(terminal, nil, 0o600))
	r := &recorder{TB: t}
	for _, reason := range []string{"no Node", "no browser", "no Node"} {
		Aloud(r, reason)
	}
	shown, err := os.ReadFile(terminal)
	require.NoError(t, err)
	assert.Equal(t, "skip\tno Node\nskip\tno browser\n", string(shown))
	assert.Equal(t, 3, r.skips)
}
