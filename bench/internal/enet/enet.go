// Package enet benchmarks ENet, through a C program that it compiles on demand.
package enet

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/farcall/farcall/bench/internal/harness"
)

//go:embed src/main.c
var source []byte

var (
	// Latency times the round trip of a six-byte reliable message.
	Latency = benchmark("latency")
	// OneWay counts six-byte reliable messages.
	OneWay = benchmark("oneway")
)

func benchmark(mode string) harness.Benchmark {
	return harness.Benchmark{Run: func(r *harness.Run) (harness.Result, error) {
		dir, err := os.MkdirTemp("", "farcall-enet")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		program := filepath.Join(dir, "enet")

		// Only a missing compiler or header is a reason to skip. Any other
		// failure to compile is a fault in the program.
		if err := compile([]byte("#include <enet/enet.h>\n"), "-fsyntax-only"); err != nil {
			return nil, fmt.Errorf("%w: needs a C compiler and ENet's headers (Debian: libenet-dev)", harness.ErrSkipped)
		}
		if err := compile(source, "-O2", "-pthread", "-o", program, "-lenet"); err != nil {
			return nil, err
		}
		cmd := exec.Command(program, mode, fmt.Sprint(r.Duration.Seconds()))
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		if err != nil {
			return nil, err
		}
		var result harness.Result
		err = json.Unmarshal(out, &result)
		return result, err
	}}
}

func compile(source []byte, flags ...string) error {
	cmd := exec.Command(cmp.Or(os.Getenv("CC"), "cc"), append([]string{"-x", "c", "-"}, flags...)...)
	cmd.Stdin = bytes.NewReader(source)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("compiling: %w: %s", err, out)
	}
	return nil
}
