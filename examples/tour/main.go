// Tour shows each feature of calls, between peers in this process. Each topic
// has a file of its own, to be read beside what it prints.
//
//	go run ./examples/tour            # every topic
//	go run ./examples/tour signals    # only those named
package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

type topic struct {
	name string
	run  func()
}

var topics = []topic{
	{"handlers", handlers},
	{"arguments", arguments},
	{"objects", objects},
	{"results", results},
	{"recipients", recipients},
	{"delivery", delivery},
	{"signals", signals},
	{"errors", failures},
	{"interceptors", interceptors},
	{"polling", polling},
	{"trust", trust},
	{"connections", connections},
	{"netsim", simulation},
}

func main() {
	var names []string
	for _, t := range topics {
		names = append(names, t.name)
	}
	chosen := os.Args[1:]
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			fmt.Fprintf(os.Stderr, "tour: no topic %q; there are %s\n", name, strings.Join(names, ", "))
			os.Exit(2)
		}
	}
	for _, t := range topics {
		if len(chosen) == 0 || slices.Contains(chosen, t.name) {
			fmt.Printf("== %s\n", t.name)
			t.run()
			fmt.Println()
		}
	}
}
