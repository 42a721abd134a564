package tutorial

import (
	"bufio"
	"fmt"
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

// A step is one part of the tutorial, and the program as it stands at its end.
type step struct {
	name     string   // of its directory, and of its package
	sessions []string // commands to try on its server, each with its output
}

// A reader does what the tutorial says, in a module of its own. Each step has a directory there.
type reader struct {
	t           *testing.T
	module, bin string
	steps       []step
}

// followTutorial makes the changes of every step, and builds the results.
func followTutorial(t *testing.T) *reader {
	text, err := os.ReadFile("../../docs/tutorial.md")
	require.NoError(t, err)
	// Linking takes most of the time. So each step is a package, and one program holds them all.
	page := strings.NewReplacer(
		"\r\n", "\n",
		`"127.0.0.1:8080"`, `"127.0.0.1:0"`,
		"package main", "package coins",
		"func main()", "func Main()",
	).Replace(string(text))
	r := &reader{t: t, module: t.TempDir(), bin: t.TempDir()}

	// With our sums and -mod=mod in place of "go mod tidy", the test needs no network.
	sums, err := os.ReadFile("../../go.sum")
	require.NoError(t, err)
	r.write("go.sum", string(sums))

	for _, section := range regexp.MustCompile(`\n## \d\. `).Split(page, -1)[1:] {
		r.follow(section)
	}
	r.build()
	return r
}

// follow makes one section's changes, in a copy of the step before.
func (r *reader) follow(section string) {
	s := step{name: fmt.Sprint("step", len(r.steps)+1)}
	dir := filepath.Join(r.module, s.name)
	require.NoError(r.t, os.Mkdir(dir, 0o700))
	if len(r.steps) > 0 {
		earlier := filepath.Join(r.module, r.steps[len(r.steps)-1].name)
		require.NoError(r.t, os.CopyFS(dir, os.DirFS(earlier)))
	}

	var file string
	for _, found := range instruction.FindAllStringSubmatch(section, -1) {
		switch language, block := found[2], found[3]; language {
		case "":
			file = filepath.Join(s.name, found[1])
		case "sh":
			r.setUp(block)
		case "diff":
			r.patch(file, block)
		case "console":
			s.sessions = append(s.sessions, block)
		default:
			r.write(file, block)
		}
	}
	r.steps = append(r.steps, s)
}

// build makes the program coins.exe, which runs the step that its argument names.
func (r *reader) build() {
	var imports, cases strings.Builder
	for _, s := range r.steps {
		fmt.Fprintf(&imports, "import %[1]s \"example.com/coins/%[1]s\"\n", s.name)
		fmt.Fprintf(&cases, "case %[1]q: %[1]s.Main()\n", s.name)
	}
	r.write("main.go", fmt.Sprintf("package main\nimport \"os\"\n%sfunc main() { switch os.Args[1] {\n%s} }\n", &imports, &cases))
	r.run("go", "build", "-mod=mod", "-o", filepath.Join(r.bin, "coins.exe"))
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
	cmd.Dir, cmd.Stderr = r.module, r.t.Output()
	cmd.Env = append(os.Environ(), "GOBIN="+r.bin, "GOFLAGS="+os.Getenv("GOFLAGS")+" -ldflags=-s") // which links faster
	output, err := cmd.Output()
	require.NoError(r.t, err, cmd.Args)
	return string(output)
}

func (r *reader) write(file, text string) {
	require.NoError(r.t, os.WriteFile(filepath.Join(r.module, file), []byte(text), 0o600))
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
	text, err := os.ReadFile(filepath.Join(r.module, file))
	require.NoError(r.t, err)
	require.Equal(r.t, 1, strings.Count(string(text), before), "places in %s for\n%s", file, before)
	r.write(file, strings.Replace(string(text), before, after, 1))
}

// start runs a step's server until the test ends, and tries the step's commands on it.
// It returns the address of the step's page, if it has one.
func (r *reader) start(s step) (url string) {
	cmd := exec.CommandContext(r.t.Context(), filepath.Join(r.bin, "coins.exe"), s.name)
	cmd.Dir, cmd.Stderr = filepath.Join(r.module, s.name), r.t.Output()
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
	addr := after("ADDR is ")
	if _, err := os.Stat(filepath.Join(cmd.Dir, "web.go")); err == nil {
		url = after("Open ")
	}
	for _, session := range s.sessions {
		r.try(session, addr)
	}
	return url
}

// try runs the command on a session's first line, which must print the other lines.
func (r *reader) try(session, addr string) {
	command, want, _ := strings.Cut(strings.TrimPrefix(session, "$ "), "\n")
	words := strings.Fields(strings.Replace(command, "ADDR", addr, 1))
	got := r.run(filepath.Join(r.bin, words[0]), words[1:]...)
	assert.Equal(r.t, objectID.ReplaceAllString(want, "ID"), objectID.ReplaceAllString(got, "ID"))
}
