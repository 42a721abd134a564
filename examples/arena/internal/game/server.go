package game

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

// Seats is how many can play in one match.
const Seats = 8

const (
	lobbyKind, matchKind = "lobby", "match"
	mapLabel             = "map"
	intermissionSteps    = 3 * Rate // between a win and the next map
)

// Config is a server's settings. The functions may be nil, and are called from many rooms at once.
type Config struct {
	KillsToWin int
	// Log takes a line for each event of the game.
	Log func(line string)
	// Opened is told of each new room.
	Opened func(*room.Room, *replica.World)
}

// A server has one lobby, and as many matches as its players need. Each is a
// room, with a goroutine of its own.
type server struct {
	cfg       Config
	host      *room.Host
	lobbyRoom *room.Room
	lobby     Lobby // belongs to lobbyRoom's goroutine
}

// NewHost serves the game to rpc's connections, until the host is closed.
func NewHost(ctx context.Context, rpc *rpc3.RPC, cfg Config) (*room.Host, error) {
	host, err := room.NewHost(rpc, room.Config{})
	if err != nil {
		return nil, err
	}
	if cfg.Log == nil {
		cfg.Log = func(string) {}
	}
	if cfg.Opened == nil {
		cfg.Opened = func(*room.Room, *replica.World) {}
	}
	s := &server{cfg: cfg, host: host}
	err = errors.Join(
		host.Define(lobbyKind, room.Kind{Open: s.openLobby, Rate: 10, ServerOnly: true}),
		host.Define(matchKind, room.Kind{Open: s.openMatch, Rate: Rate, MaxClients: Seats, EmptyTimeout: 10 * time.Second}),
	)
	if err == nil {
		s.lobbyRoom, err = host.Create(ctx, lobbyKind, nil)
	}
	if err != nil {
		return nil, errors.Join(err, host.Close())
	}
	return host, nil
}

func (s *server) openLobby(r *room.Room) (tick func() error, err error) {
	world, err := s.lobby.open(r.RPC(), replica.NewServer)
	if err != nil {
		return nil, err
	}
	rpc := r.RPC()
	if err := errors.Join(rpc.Register("Say", s.lobby.say), rpc.Register(rpc3.ListFunctions, rpc.Functions)); err != nil {
		return nil, err
	}
	s.cfg.Opened(r, world)
	return func() error {
		s.lobby.Online, s.lobby.Matches = r.Info().Clients, s.listings()
		return world.Tick() // sends only what differs
	}, nil
}

func (s *server) listings() (listings []Listing) {
	for _, r := range s.host.Rooms(room.Query{Kind: matchKind}) {
		info := r.Info()
		listings = append(listings, Listing{ID: info.ID, Map: info.Labels[mapLabel], Players: info.Clients})
	}
	return listings
}

func (s *server) openMatch(r *room.Room) (tick func() error, err error) {
	// The label is how a client learns which map to load.
	mapName := cmp.Or(r.Info().Labels[mapLabel], maps[0].Name)
	if err := r.SetLabels(map[string]string{mapLabel: mapName}); err != nil {
		return nil, err
	}
	ref, err := newReferee(r.RPC(), mapName, s.cfg)
	if err != nil {
		return nil, err
	}
	s.cfg.Opened(r, ref.World)

	intermission := timer(intermissionSteps)
	return func() error {
		if err := ref.step(); err != nil || ref.Board.Winner == "" {
			return err
		}
		if intermission == intermissionSteps {
			r.SetLocked(true)
			s.report(ref.Board.Winner + " won on " + mapName)
		}
		if intermission.elapsed() {
			return s.changeMap(r, ref.Map.next())
		}
		return nil
	}, nil
}

// report tells every player, in whichever match.
func (s *server) report(news string) {
	s.cfg.Log(news)
	_ = s.lobbyRoom.Post(func() { s.lobby.News = news }) // it fails only as the server stops
}

// changeMap sends a match's players on, together. A new map is a new room.
func (s *server) changeMap(old *room.Room, to *Map) error {
	next, err := s.host.Create(old.Context(), matchKind, map[string]string{mapLabel: to.Name})
	if err != nil {
		return err
	}
	err = old.Move(next, old.RPC().Conns()...)
	if errors.Is(err, peer.ErrFull) {
		return nil // a newcomer was quicker, and keeps that room; the next tick tries again
	}
	if err == nil {
		old.Close()
	}
	return err
}
