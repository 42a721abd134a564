package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/examples/internal/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func TestShowsACallAResultAnObjectAndAnError(t *testing.T) {
	assert.Regexp(t, `^server: got 10
client: 1 \+ 2 = 3
client: sent "the client's gate", which opened "the server's gate"
client: call Add: bad arguments: argument 2.*expected int.*"two".*
$`, exampletest.Run(t))
}
