package fleet_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/skip"
)

// preamble takes the path of the TypeScript client and the address of a server, and connects.
const preamble = `
import { readFileSync } from "node:fs";
const [path, address] = process.argv.slice(1);
const { connect } = await import("data:text/javascript;base64," + readFileSync(path, "base64"));
const conn = await connect(address, { credentials: "ann" });
`

// inNode returns a command that runs a script, in which conn is a connection to the server.
func inNode(t *testing.T, v *server, script string) *exec.Cmd {
	if exec.CommandContext(t.Context(), "node", "--experimental-websocket", "--eval", "WebSocket").Run() != nil {
		skip.Aloud(t, "the tests of the TypeScript client in a fleet need Node 20.10 or later")
	}
	return exec.CommandContext(t.Context(), "node", "--experimental-websocket", "--no-warnings", "--input-type=module",
		"--eval", preamble+script+"await conn.close();", filepath.Join("..", "web", "farcall.js"), v.socketURL)
}

func TestTheTypeScriptClientIsTakenToItsRoomsServer(t *testing.T) {
	s := newScene(t, 2)
	near, far := s.servers[0], s.servers[1]
	r := s.create(far, nil)
	out, err := inNode(t, near, `
const [listed] = await conn.rooms({ kind: "match" });
for (const query of [{ kind: "match", create: true }, { id: listed.id }]) {
  const room = await conn.join(query);
  console.log(room.info.id, room.address, await room.invoke("Who"));
  await room.close();
}`).CombinedOutput()
	require.NoError(t, err, "%s", out)
	line := r.ID() + " " + far.socketURL + " fleet_test.account{Name:ann Level:7}\n"
	assert.Equal(t, line+line, string(out))
}

func TestTheTypeScriptClientAsksAgainIfItsSeatHasGone(t *testing.T) {
	s := newScene(t, 2)
	node := inNode(t, s.servers[0], `console.log((await conn.join({ kind: "match", create: true })).info.id);`)
	drainOnTheWay(s, func() string {
		out, err := node.CombinedOutput()
		assert.NoError(t, err)
		return string(out)
	})
}
