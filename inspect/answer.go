package inspect

import (
	"context"
	"time"
)

// views holds what each tab of the page asks for. One that needs a world returns nil if there is none.
var views = map[string]func(*watch, context.Context, query) (any, error){
	"connections": (*watch).connectionsView,
	"calls":       (*watch).callsView,
	"replication": (*watch).replicationView,
	"nodes":       (*watch).nodesView,
	"streams":     (*watch).streamsView,
	"rooms":       (*watch).roomsView,
}

// An answer is a view, and what the page must know to judge it.
type answer struct {
	// Run tells this program from an earlier one at the same address, whose IDs stood for other things.
	Run string
	// Since is when the counting began, and Now the present, in Unix milliseconds.
	Since, Now int64
	Ages       []figure // of the points of every history, in seconds

	HasRooms bool
	Room     *roomRow // the one that was asked for, if it is known
	IsServer bool     // there is a world, and it is a server's
	Stalled  bool     // the game loop has stopped, so the view holds what was last seen
	View     any      // nil if there is no such room or world
}

// answerQuery answers from the watch of the program's own RPC, or from that of one of its rooms.
func answerQuery(ctx context.Context, w *watch, q query) (answer, error) {
	a := answer{HasRooms: w.rooms.hasHost()}
	switch {
	case q.room == "":
	case q.view == "rooms":
		a.Room = w.rooms.find(q.room)
	default:
		a.Room, w = w.rooms.lookInside(q.room)
	}
	if w != nil {
		var err error
		a.View, err = views[q.view](w, ctx, q)
		if err != nil {
			return answer{}, err
		}
		a.Since, a.Ages = w.since.UnixMilli(), w.ages()
		a.IsServer = w.world != nil && w.world.isServer
		a.Stalled = w.world != nil && w.world.untilStalled() <= 0 || q.view != "rooms" && a.Room != nil && a.Room.Stalled
	}
	a.Now = time.Now().UnixMilli()
	return a, nil
}
