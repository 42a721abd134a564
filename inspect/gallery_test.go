package inspect

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

var (
	screenshots = flag.String("screenshots", "", "a directory for pictures of each view, at three widths")
	warmUp      = flag.Duration("warm-up", time.Minute, "how long the game runs before the pictures are taken")
)

// TestScreenshots makes the pictures by which a person checks the page's looks. docs/inspector.png is connections-1280.png.
func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("pass -screenshots DIR")
	}
	s := &stage{browser: launch(t), rig: newRigWith(t, addMotion, "ada", "bob", "cy", "dee", "eve", "finn", "gus")}
	s.server = httptest.NewServer(s)
	t.Cleanup(s.server.Close)
	s.serve(s.handler)
	hero := s.populate()

	p := s.show("theme=light")
	p.see("#listing", "ada")
	time.Sleep(*warmUp - 6*time.Second)
	s.do(func() {
		s.addMisfit()
		_, err := room.Join(t.Context(), s.Cluster.Clients[0].Conn, rpc3.New(rpc3.Config{}), room.Query{Kind: "raid"})
		assert.Error(t, err)
		assert.NoError(t, s.Cluster.Clients[6].Conn.CloseWithReason("bedtime"))
		s.host.Rooms(room.Query{})[2].Close()
		s.cut(4)
	})
	time.Sleep(5 * time.Second)

	for _, width := range []int{1280, 390, 320} {
		p.resize(width, 820)
		for _, shot := range [][2]string{
			{"connections", "view=connections"},
			{"connection", fmt.Sprint("view=connections&conn=", s.conn(2).ID())},
			{"calls", "view=calls&function=Buy+in"},
			{"replication", "view=replication"},
			{"nodes", fmt.Sprintf("view=nodes&node=%d&conn=%d", hero.NetworkID(), s.conn(1).ID())},
			{"streams", "view=streams"},
			{"rooms", "view=rooms&room=" + s.host.Rooms(room.Query{})[0].ID()},
			{"inside", "view=replication&room=" + s.host.Rooms(room.Query{})[0].ID()},
		} {
			p.visit(shot[1] + "&theme=light")
			time.Sleep(300 * time.Millisecond)
			p.see("#status", "Live")
			var picture struct{ Data []byte }
			p.send("Page.captureScreenshot", nil, &picture)
			require.NoError(t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", shot[0], width)), picture.Data, 0o600))
		}
	}
}

// populate gives each view something to show, and returns the first player.
func (s *stage) populate() *player {
	server := s.Cluster.Server
	server.RPC.MustRegister("Buy", func(context.Context, string) error { return errors.New("not enough gold") })
	var players []*player
	for i, client := range s.Cluster.Clients {
		players = append(players, &player{Name: nameOf(s.conn(i)), Ammo: 30})
		s.spawn(players[i], replica.OwnedBy(s.Server.Client(s.conn(i))), replica.WithItems(&crate{Label: "a bag of many small things"}))
		delay := time.Duration(5+9*i) * time.Millisecond
		s.Cluster.Network.SetPath(server.Host(), client.Host(), netsim.Link{Delay: delay, Jitter: delay / 2, Loss: 0.03 * float64(i%3)})
	}
	s.hostRooms()
	for _, level := range []string{"dunes", "harbour", "mines"} {
		_, err := s.host.Create(s.t.Context(), "match", map[string]string{"map": level})
		require.NoError(s.t, err)
	}
	s.openStream("Download")
	s.Simulate = func() {
		for _, p := range players {
			p.Speed += 0.25
		}
		assert.NoError(s.t, s.Cluster.Clients[0].RPC.Call("Buy", "sword"))
	}
	return players[0]
}
