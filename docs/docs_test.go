// Package docs_test checks the manual: that the README's code and commands
// work, and that every link leads somewhere.
package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

const program = `package main

import (
	"context"
	"fmt"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

func main() {
	ctx := context.Background()
	CODE
}
`

func TestTheReadmesCodeRunsInAnotherModule(t *testing.T) {
	readme := read(t, "../README.md")
	var code strings.Builder
	for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(readme, -1) {
		for line := range strings.Lines(block[1]) {
			code.WriteString(line)
			if strings.Contains(line, "err :=") || strings.Contains(line, "err =") {
				code.WriteString("if err != nil { panic(err) }\n")
			}
		}
	}

	root, err := filepath.Abs("..")
	require.NoError(t, err)
	dir := t.TempDir()
	run := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(strings.Replace(program, "CODE", code.String(), 1)), 0o600))
	// With our sums and -mod=mod in place of "go mod tidy", the test needs no network.
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.sum"), []byte(read(t, "../go.sum")), 0o600))
	run("mod", "init", "example.com/game")
	edit := strings.Fields(regexp.MustCompile(`go (mod edit .*)`).FindStringSubmatch(readme)[1])
	edit[len(edit)-1] = strings.Replace(edit[len(edit)-1], "../farcall", root, 1)
	run(edit...)
	assert.Regexp(t, `(^|\n)3\n$`, run("run", "-mod=mod", "."))
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("*.md")
	require.NoError(t, err)
	readme := read(t, "../README.md")
	for _, page := range pages {
		assert.Contains(t, readme, "(docs/"+page+")", "the README does not list it")
	}
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	for _, page := range append(pages, "../README.md", "../CONTRIBUTING.md", "../bench/README.md") {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchors(read(t, target)), anchor, "%s links to a heading that %s lacks", page, target)
			}
		}
	}
}

var (
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors returns the names by which links reach a page's headings.
func anchors(page string) []string {
	var names []string
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
