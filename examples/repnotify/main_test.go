package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/examples/internal/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

// A stalled process merges two turns into one update, so each line may come from any turn.
func TestBothSidesHearOfEachFieldWhoeverChangesIt(t *testing.T) {
	p := exampletest.Start(t, "-every", "50ms", "-for", "1m")
	expect := func(side string, values ...string) {
		for i, field := range []string{"Int", "Byte", "Float", "String", "Vector", "Rotator", "Colour"} {
			p.Expect(`^` + side + `: ` + field + ` .* -> ` + values[i] + `\n`)
		}
	}
	expect("server", `\d+`, `\d\d?`, `\d+\.5`, `"server \d+"`, `{\d+\.3 0 0}`, `{0 \d+ 0}`, `{255 \d+ 0 255}`)
	expect("client", `\d+`, `\d\d?`, `\d+\.5`, `"server \d+"`, `{\d+\.25 0 0}`, `{0 \d+ 0}`, `{255 \d+ 0 255}`)
	for _, side := range []string{"server", "client"} {
		expect(side, `-\d+`, `255`, `-\d+`, `"client \d+"`, `{0 0 -\d+}`, `{0 0 -90}`, `{0 0 255 255}`)
	}
	p.Expect(`^client: String  "client \d+" -> "server \d+"\n`)
	p.Interrupt()
	assert.Zero(t, p.Wait())
}

func TestEndsByItself(t *testing.T) {
	assert.Empty(t, exampletest.Run(t, "-every", "1h", "-for", "10ms"))
}
