package game

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/examples/internal/browsertest"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// replayInPage runs the inputs through page/move.js, and returns where each has led.
const replayInPage = `import("/move.js").then(({ move }) => {
  const { walls, crates, inputs } = %s;
  const player = { Pos: { X: 10, Y: 2 }, Beam: { X: 0, Y: 0 } };
  const gun = { Ammo: 0, Cooldown: 0, Reload: 0 };
  const world = { all: () => crates.map((Pos) => ({ Pos })), itemOf: () => gun };
  return JSON.stringify(inputs.map((input) => {
    move({ walls, world }, player, input);
    return { ...player, ...gun };
  }));
})`

func TestThePagesMoveGivesTheSameBits(t *testing.T) {
	page := browsertest.Open(t)
	files := httptest.NewServer(http.FileServer(http.Dir("../../page")))
	defer files.Close()
	m, err := newMatch(rpc3.New(rpc3.Config{Polled: true}), replica.NewServer)
	require.NoError(t, err)
	require.NoError(t, m.load("yard"))

	type state struct {
		Pos, Beam              Vec
		Ammo, Cooldown, Reload timer
	}
	random := rand.New(rand.NewPCG(1, 2))
	anyWay := func() Vec { return Vec{random.NormFloat64(), random.NormFloat64()}.Unit() }
	player, inputs, want := &Player{Pos: Vec{10, 2}}, make([]Input, 4000), []state(nil)
	var run Vec
	for i := range inputs {
		if i%Rate == 0 {
			run = anyWay()
		}
		inputs[i].Run = run
		if i%1000 < 700 && random.IntN(8) == 0 { // the pauses fill the gun
			inputs[i].Fire = anyWay()
		}
		m.move(player, inputs[i])
		want = append(want, state{player.Pos, player.Beam, timer(player.Gun.Ammo), player.Gun.Cooldown, player.Gun.Reload})
	}

	var crates []Vec
	for at := range m.crates {
		crates = append(crates, at)
	}
	given, err := json.Marshal(map[string]any{"walls": m.Map.walls(), "crates": crates, "inputs": inputs})
	require.NoError(t, err)
	page.Go(files.URL + "/types/") // any page of this origin but the game's
	states := page.Text(fmt.Sprintf(replayInPage, given))
	var got []state
	require.NoError(t, json.Unmarshal([]byte(states), &got))
	require.Len(t, got, len(want))
	for i := range want {
		require.Equal(t, want[i], got[i], "after input %d", i)
	}
}
