package tutorial

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An instruction is the name of a file that the blocks after it are about, or a fenced block.
var instruction = regexp.MustCompile("(?s)(?:Write|Change) `([\\w.]+)`|```(\\w+)\n(.*?)```")

// An object's ID differs at each start.
var objectID = regexp.MustCompile(`\d{10,}`)

// A reader does what the tutorial says, in a directory of its own.
type reader struct {
	t        *testing.T
	dir, bin string
	steps    []string // those that are left

	addr, url string // of the last server that was started
}

func newReader(t *testing.T) *reader {
	text, err := os.ReadFile("../../docs/tutorial.md")
	require.NoError(t, err)
	page := strings.NewReplacer("\r\n", "\n", `"127.0.0.1:8080"`, `"127.0.0.1:0"`).Replace(string(text))
	r := &reader{t: t, dir: t.TempDir(), bin: t.TempDir(), steps: regexp.MustCompile(`\n## \d\. `).Split(page, -1)[1:]}

	// With our sums and -mod=mod in place of "go mod tidy", the test needs no network.
	sums, err := os.ReadFile("../../go.sum")
	require.NoError(t, err)
	r.write("go.sum", string(sums))
	return r
}

// follow makes the next step's changes, starts the server, and tries the step's commands on it.
func (r *reader) follow() {
	// The last step's server runs on, with the page as it was then.
	earlier := os.DirFS(r.dir)
	r.dir = r.t.TempDir()
	require.NoError(r.t, os.CopyFS(r.dir, earlier))

	var file string
	var sessions []string
	for _, found := range instruction.FindAllStringSubmatch(r.steps[0], -1) {
		switch language, block := found[2], found[3]; language {
		case "":
			file = found[1]
		case "sh":
			r.setUp(block)
		case "diff":
			r.patch(file, block)
		case "console":
			sessions = append(sessions, block)
		default:
			r.write(file, block)
		}
	}
	r.steps = r.steps[1:]
	r.startServer()
	for _, session := range sessions {
		command, want, _ := strings.Cut(strings.TrimPrefix(session, "$ "), "\n")
		words := strings.Fields(strings.Replace(command, "ADDR", r.addr, 1))
		got := r.run(filepath.Join(r.bin, words[0]), words[1:]...)
		assert.Equal(r.t, objectID.ReplaceAllString(want, "ID"), objectID.ReplaceAllString(got, "ID"))
	}
}

func (r *reader) setUp(commands string) {
	clone, err := filepath.Abs("../..")
	require.NoError(r.t, err)
	for line := range strings.Lines(commands) {
		words := strings.Fields(line)
		if words[0] != "go" || line == "go mod tidy\n" || line == "go run .\n" {
			continue
		}
		for i := range words {
			words[i] = strings.Replace(words[i], "../farcall", clone, 1)
		}
		r.run("go", words[1:]...)
	}
}

func (r *reader) run(program string, args ...string) string {
	cmd := exec.CommandContext(r.t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = r.dir, r.t.Output()
	cmd.Env = append(os.Environ(), "GOBIN="+r.bin)
	output, err := cmd.Output()
	require.NoError(r.t, err, cmd.Args)
	return string(output)
}

func (r *reader) write(file, text string) {
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, file), []byte(text), 0o600))
}

// patch applies a diff, whose old lines must be in the file exactly once.
func (r *reader) patch(file, diff string) {
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	r.replace(file, before, after)
}

func (r *reader) replace(file, before, after string) {
	text, err := os.ReadFile(filepath.Join(r.dir, file))
	require.NoError(r.t, err)
	require.Equal(r.t, 1, strings.Count(string(text), before), "places in %s for\n%s", file, before)
	r.write(file, strings.Replace(string(text), before, after, 1))
}

// startServer builds the game, and runs it until the test ends.
func (r *reader) startServer() {
	program := filepath.Join(r.t.TempDir(), "coins.exe")
	r.run("go", "build", "-mod=mod", "-ldflags=-s", "-o", program)
	cmd := exec.CommandContext(r.t.Context(), program)
	cmd.Dir, cmd.Stderr = r.dir, r.t.Output()
	output, err := cmd.StdoutPipe()
	require.NoError(r.t, err)
	require.NoError(r.t, cmd.Start())
	r.t.Cleanup(func() { _ = cmd.Wait() }) // which reports the kill
	giveUp := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	defer giveUp.Stop()

	lines := bufio.NewScanner(output)
	after := func(prefix string) string {
		require.True(r.t, lines.Scan(), "the server has ended")
		rest, found := strings.CutPrefix(lines.Text(), prefix)
		require.True(r.t, found, lines.Text())
		return rest
	}
	r.addr = after("ADDR is ")
	if _, err := os.Stat(filepath.Join(r.dir, "web.go")); err == nil {
		r.url = after("Open ")
	}
}
