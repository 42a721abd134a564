package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/farcall/farcall/cmd/farcall/internal/cmdline"
	"github.com/farcall/farcall/cmd/farcall/internal/console"
	"github.com/farcall/farcall/cmd/farcall/internal/jsonvalue"
)

var commands = []command{
	pingCommand, discoverCommand, roomsCommand, healthCommand, listCommand, callCommand, watchCommand,
	typesCommand, loadCommand, proxyCommand, certCommand, versionCommand,
}

// Bounds for flags that have no natural one.
const (
	maxDuration = 1000 * time.Hour
	maxCount    = 1<<31 - 1
)

// A command is a subcommand, with its help.
type command struct {
	name string
	// params names the arguments. One in brackets is optional, and one with "..." may repeat.
	params  string
	summary string
	details string
	// setup declares the command's flags.
	setup func(*flag.FlagSet) action
}

// An action runs a command whose flags are set, and whose arguments are right in number.
type action func(ctx context.Context, e *env, args []string) error

// An env is a command's surroundings. All that it prints goes through the
// streams, which escape it.
type env struct {
	in   io.Reader
	out  *console.Stream // results
	log  *console.Stream // progress and errors
	json bool
}

func (e *env) style() jsonvalue.Style {
	if e.json {
		return jsonvalue.ForPrograms
	}
	return jsonvalue.ForPeople
}

// run is the whole program, and returns its exit code.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	e := &env{in: stdin, out: console.New(stdout), log: console.New(stderr)}
	if len(args) == 0 {
		e.log.Lines(overview())
		return exitUsage
	}
	err := e.dispatch(ctx, args)
	if err == nil {
		err = e.out.Err()
	}
	if err != nil {
		return e.fail(err)
	}
	return exitOK
}

func (e *env) dispatch(ctx context.Context, args []string) error {
	if args[0] == "help" || args[0] == "-h" || args[0] == "--help" {
		if len(args) == 1 {
			e.out.Lines(overview())
			return nil
		}
		args = []string{args[1], "--help"}
	}
	if len(args) == 1 && args[0] == "--version" { // with a value, it is a flag of the commands that connect
		args = []string{versionCommand.name}
	}
	c, args, err := findCommand(args)
	if err != nil {
		e.json = slices.Contains(args, "--json")
		return withHint(err, `"farcall help" lists the commands.`)
	}
	flags, act := c.flags(e)
	args, err = cmdline.Parse(flags, args)
	if errors.Is(err, flag.ErrHelp) {
		e.out.Lines(c.help(flags))
		return nil
	}
	if err == nil {
		err = c.checkCount(args)
	}
	if err != nil {
		return withHint(usagef("%w", err), `"farcall help `+c.name+`" describes the arguments and flags.`)
	}
	return act(ctx, e, args)
}

// findCommand takes the command's name out of args. Its flags may come first.
func findCommand(args []string) (c command, rest []string, err error) {
	for i, arg := range args {
		for _, c := range commands {
			if c.name != arg {
				continue
			}
			flags, _ := c.flags(new(env))
			if before, err := cmdline.Parse(flags, args[:i]); len(before) == 0 && !errors.Is(err, cmdline.ErrNoValue) {
				return c, slices.Concat(args[:i], args[i+1:]), nil
			}
		}
	}
	return c, args, usagef("there is no command %q", args[0])
}

func (c command) flags(e *env) (*flag.FlagSet, action) {
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.BoolVar(&e.json, "json", false, "print results and errors as JSON, one value a line")
	return flags, c.setup(flags)
}

func (c command) checkCount(args []string) error {
	params := strings.Fields(c.params)
	switch {
	case len(args) < len(params) && !strings.HasPrefix(params[len(args)], "["):
		return usagef("%s needs %s", c.name, params[len(args)])
	case len(args) > len(params) && !strings.Contains(c.params, "..."):
		return usagef("%s takes %s, and %q is one too many", c.name, cmp.Or(c.params, "no arguments"), args[len(params)])
	}
	return nil
}

// millis is how JSON output gives a duration.
func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// rounded is how people are given a duration: to three digits.
func rounded(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
