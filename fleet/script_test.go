package fleet_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/skip"
)

// script takes the path of the client and the address of a server. It joins a
// match by its kind and then by its ID, and each time asks the room who it is.
const script = `
import { readFileSync } from "node:fs";
const [path, address] = process.argv.slice(1);
const { connect } = await import("data:text/javascript;base64," + readFileSync(path, "base64"));
const conn = await connect(address, { credentials: "ann" });
const [listed] = await conn.rooms({ kind: "match" });
for (const query of [{ kind: "match", create: true }, { id: listed.id }]) {
  const room = await conn.join(query);
  console.log(room.info.id, room.address, await room.invoke("Who"));
  await room.close();
}
await conn.close();
`

func TestTheTypeScriptClientIsTakenToItsRoomsServer(t *testing.T) {
	s := newScene(t, 2)
	if exec.CommandContext(t.Context(), "node", "--experimental-websocket", "--eval", "WebSocket").Run() != nil {
		skip.Aloud(t, "the test of the TypeScript client in a fleet needs Node 20.10 or later")
	}
	near, far := s.servers[0], s.servers[1]
	r := s.create(far, nil)
	node := exec.CommandContext(t.Context(), "node", "--experimental-websocket", "--no-warnings", "--input-type=module", "--eval", script,
		filepath.Join("..", "web", "farcall.js"), near.socketURL)
	out, err := node.CombinedOutput()
	require.NoError(t, err, "%s", out)
	line := r.ID() + " " + far.socketURL + " fleet_test.account{Name:ann Level:7}\n"
	assert.Equal(t, line+line, string(out))
}
