package testbed

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/farcall/farcall/fleet"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

// GameConfig describes a game server. Its one kind is "match".
//
// A room answers "Peak" with the most clients that it has had at once. The server answers
// "ID" with its own, and "Rooms" with all that its host has. "Close" closes the room with an ID.
type GameConfig struct {
	URL         string
	Seats, Rate int
	// It starts with so many rooms. They are dealt to so many values of the label "map": Name-0, Name-1 and so on.
	Rooms, Maps int
	Name        string
}

// StartGame returns once the server is in its fleet.
func StartGame(cfg GameConfig) (*Process, error) { return start(role{Game: &cfg}) }

func runGame(cfg GameConfig) (addr string, err error) {
	ctx := context.Background()
	rpc := rpc3.New(rpc3.Config{Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))})
	host, err := room.NewHost(rpc, room.Config{JoinRate: 1 << 20, MaxJoined: 256, MaxCreated: 256})
	if err != nil {
		return "", err
	}
	if err := host.Define("match", room.Kind{MaxClients: cfg.Seats, Rate: cfg.Rate, Open: openMatch}); err != nil {
		return "", err
	}
	for i := range cfg.Rooms {
		if _, err := host.Create(ctx, "match", map[string]string{"map": fmt.Sprintf("%s-%d", cfg.Name, i%cfg.Maps)}); err != nil {
			return "", err
		}
	}
	server, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{})
	if err != nil {
		return "", err
	}
	member, err := fleet.Join(ctx, rpc, server, fleet.Config{URL: cfg.URL, Host: host})
	if err != nil {
		return "", err
	}
	rpc.MustRegister("ID", member.ID)
	rpc.MustRegister("Close", func(id string) { host.Room(id).Close() })
	rpc.MustRegister("Rooms", func() (rooms []room.Info) {
		for _, r := range host.Rooms(room.Query{}) {
			rooms = append(rooms, r.Info())
		}
		return rooms
	})
	return server.DialAddr(), nil
}

func openMatch(r *room.Room) (tick func() error, err error) {
	inside, peak := 0, 0
	r.RPC().OnConnect(func(*peer.Conn) {
		inside++
		peak = max(peak, inside)
	})
	r.RPC().OnDisconnect(func(*peer.Conn, error) { inside-- })
	return nil, r.RPC().Register("Peak", func() int { return peak })
}
