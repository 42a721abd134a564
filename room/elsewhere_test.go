package room_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net/netip"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

const farHost = "10.9.9.9"

// A pair is a scene whose host sends every join on to a second server. It is the fleet of both.
type pair struct {
	*scene
	far     *room.Host
	farRPC  *rpc3.RPC
	farPeer *peer.Peer
	// refer, if set, answers every join.
	refer atomic.Pointer[roomhook.Referral]
}

func (*pair) Changed(string)                                              {}
func (*pair) List(string, string, map[string]string, int) []roomhook.Info { return nil }

func (*pair) EncodeIdentity(identity any) ([]byte, error) {
	name, _ := identity.(string)
	return []byte(name), nil
}

func (*pair) DecodeIdentity(encoded []byte) (any, error) {
	if len(encoded) == 0 {
		return nil, nil
	}
	return string(encoded), nil
}

func (p *pair) Place(_ context.Context, s roomhook.Search) (roomhook.Referral, error) {
	if r := p.refer.Load(); r != nil {
		return *r, nil
	}
	ticket, err := roomhook.Of(p.far).Offer(s.Request, s.Mode)
	return roomhook.Referral{Addr: p.farPeer.DialAddr(), Ticket: ticket}, err
}

// playPair gives the second server the kind "match", whose worlds keep their players' places.
func playPair(t *testing.T, cfg setup, seats int, test func(*testing.T, *pair)) {
	play(t, cfg, func(t *testing.T, s *scene) {
		p := &pair{scene: s, farRPC: rpc3.New(rpc3.Config{})}
		socket, err := s.Network.Listen(farHost + ":7777")
		require.NoError(t, err)
		p.farPeer, err = peer.New(socket, p.farRPC, peer.Config{Admit: func(_ context.Context, a peer.Applicant) (any, error) {
			t.Errorf("the second server's Admit was shown %q", a.Credentials)
			return nil, peer.ErrBadCredentials
		}})
		require.NoError(t, err)
		defer p.farPeer.Close()
		p.far, err = room.NewHost(p.farRPC, cfg.host)
		require.NoError(t, err)
		defer p.far.Close()
		require.NoError(t, p.far.Define("match", room.Kind{MaxClients: seats, Open: func(r *room.Room) (func() error, error) {
			r.RPC().MustRegister("Who", func(c *rpc3.Caller) any { return c.Conn().Identity() })
			world, err := replica.NewServer(r.RPC(), replica.Config{Linger: time.Minute})
			return world.Tick, err
		}}))
		for host, server := range map[*room.Host]*peer.Peer{s.host: s.Server.Peer, p.far: p.farPeer} {
			detach, err := roomhook.Of(host).Attach(p, server)
			require.NoError(t, err)
			defer detach()
		}
		test(t, p)
	})
}

func (p *pair) seatsTaken() (n int) {
	for _, r := range p.far.Rooms(anyMatch) {
		n += r.Info().Clients
	}
	return n
}

func (p *pair) ticket(identity string) string {
	ticket, err := roomhook.Of(p.far).Offer(roomhook.Request{Kind: "match", Mode: roomhook.JoinOrCreate, Identity: []byte(identity)}, roomhook.JoinOrCreate)
	require.NoError(p.t, err)
	return ticket
}

func TestAJoinIsTakenToAnotherServerWithItsIdentity(t *testing.T) {
	playPair(t, setup{link: lossy}, 2, func(t *testing.T, p *pair) {
		ann := p.addClient("ann")
		inside := p.join(ann, newMatch)
		assert.Equal(t, "ann", invoke[string](t, inside.to(), "Who"))
		assert.Equal(t, farHost+":7777", inside.String())
		assert.Same(t, p.Clients[ann].Conn, room.Via(inside.Conn))
		assert.Len(t, p.Clients[ann].RPC.Conns(), 1, "the lobby's RPC must not hear of the second connection")
		assert.Empty(t, p.farRPC.Conns(), "nor must the second server's")

		end := p.far.Room(inside.roomID()).RPC().Conns()[0]
		require.NoError(t, inside.CloseWithReason("supper"))
		assert.ErrorContains(t, p.ended(end.Context()), "supper")
		p.Await(func() bool { return len(p.farPeer.Conns()) == 0 && len(p.Clients[ann].Peer.Conns()) == 1 })
		assert.Zero(t, p.seatsTaken())
		p.stillConnected(ann)
	})
}

func TestARoomElsewhereOutlastsTheFirstServerButNotTheClientsClose(t *testing.T) {
	playPair(t, setup{clients: 1}, 2, func(t *testing.T, p *pair) {
		inside, home := p.join(0, newMatch), p.Clients[0].Conn
		require.NoError(t, p.Server.Peer.Close())
		assert.ErrorIs(t, p.ended(home.Context()), peer.ErrClosedByRemote)
		invoke[any](t, inside.to(), "Who")
		require.NoError(t, home.Close())
		assert.ErrorIs(t, context.Cause(inside.Context()), peer.ErrClosed)
		p.Await(func() bool { return len(p.farPeer.Conns()) == 0 })
	})
}

func TestRacingJoinsElsewhereGetEachSeatOnce(t *testing.T) {
	playPair(t, setup{clients: 7, link: lossy}, 3, func(t *testing.T, p *pair) {
		r, err := p.far.Create(t.Context(), "match", nil)
		require.NoError(t, err)
		players, errs := p.race(anyMatch)
		assert.Len(t, players, 3)
		for _, err := range errs {
			assert.ErrorIs(t, err, peer.ErrFull)
		}
		assert.Equal(t, 3, r.Info().Clients)
	})
}

func TestAClientThatLeavesMayTakeTheSameSeatAtOnce(t *testing.T) {
	playPair(t, setup{clients: 1}, 1, func(t *testing.T, p *pair) {
		inside := p.join(0, newMatch)
		p.Network.SetPath(netsim.Any, farHost, netsim.Link{Delay: 10 * delay})
		require.NoError(t, inside.Close())
		p.join(0, anyMatch)
	})
}

func TestATicketIsGoodOnceAndNotForLong(t *testing.T) {
	playPair(t, setup{clients: 1}, 8, func(t *testing.T, p *pair) {
		show := func(to *peer.Peer, ticket string) (*peer.Conn, error) {
			return p.Clients[0].Peer.Dial(t.Context(), to.DialAddr(), peer.Credentials(ticket))
		}
		refused := func(to *peer.Peer, ticket, why string) {
			t.Helper()
			_, err := show(to, ticket)
			assert.ErrorIs(t, err, peer.ErrBadCredentials)
			assert.ErrorContains(t, err, why)
		}
		used, late := p.ticket("ann"), p.ticket("bob")
		p.Run(delay) // for the room to open
		assert.Equal(t, 2, p.seatsTaken())
		refused(p.Server.Peer, used, "not one of this server's")
		refused(p.farPeer, used[:len(used)-4]+"AAAA", "not one of this server's")
		idle, err := show(p.farPeer, used)
		require.NoError(t, err)
		refused(p.farPeer, used, "has been used")

		p.Run(16 * time.Second)
		refused(p.farPeer, late, "has expired")
		assert.ErrorContains(t, context.Cause(idle.Context()), "the ticket was not used")
		assert.Empty(t, p.far.Rooms(anyMatch), "nobody came to the room")
	})
}

func TestATicketBuysOneJoinAndNothingElse(t *testing.T) {
	playPair(t, setup{clients: 1}, 8, func(t *testing.T, p *pair) {
		p.farRPC.MustRegister("Secret", func() { t.Error("a guest reached the server's own function") })
		client := p.Clients[0]
		conn, err := client.Peer.Dial(t.Context(), p.farPeer.DialAddr(), peer.Credentials(p.ticket("ann")))
		require.NoError(t, err)
		inside, err := room.Create(t.Context(), conn, rpc3.New(rpc3.Config{}), "other", labels{"not": "asked"})
		require.NoError(t, err)
		info, _ := room.Of(inside)
		assert.Equal(t, "match", info.Kind)
		_, err = room.List(t.Context(), conn, anyMatch)
		assert.ErrorContains(t, err, "good for one join")
		require.NoError(t, inside.Close())
		assert.ErrorContains(t, p.ended(conn.Context()), "has been left")

		conn, err = client.Peer.Dial(t.Context(), p.farPeer.DialAddr(), peer.Credentials(p.ticket("ann")))
		require.NoError(t, err)
		require.NoError(t, client.RPC.To(conn).Call("Secret"))
		assert.ErrorIs(t, p.ended(conn.Context()), peer.ErrProtocol)
		assert.Zero(t, p.seatsTaken())
	})
}

func TestTheSecondServersBansLimitsAndAdmitFunctionsHold(t *testing.T) {
	playPair(t, setup{host: room.Config{MaxJoined: 2}}, 8, func(t *testing.T, p *pair) {
		ann, bob := p.addClient("ann"), p.addClient("bob")
		r := p.far.Room(p.join(ann, newMatch).roomID())
		p.join(ann, anyMatch)
		p.refused(ann, anyMatch, peer.ErrOverLimit)

		r.SetAdmit(func(via *peer.Conn) error { return errors.New("not " + via.Identity().(string)) })
		assert.Contains(t, p.refused(bob, anyMatch, room.ErrRefused), "not bob")
		p.Await(func() bool { return len(p.farPeer.Conns()) == 2 })
		require.NoError(t, p.farPeer.Ban(netip.MustParsePrefix(p.Clients[bob].Host()+"/32"), 0))
		p.refused(bob, anyMatch, peer.ErrBanned)
	})
}

func TestAClientDoesNotGoWhereItShouldNotBeSent(t *testing.T) {
	playPair(t, setup{clients: 1}, 8, func(t *testing.T, p *pair) {
		var strays atomic.Int32
		home := p.Server.Peer.Addr().String()
		p.Network.SetTap(func(packet netsim.Packet) bool {
			if packet.From.String() != home && packet.To.String() != home {
				strays.Add(1)
			}
			return true
		})
		pin, ticket := "#"+p.farPeer.Fingerprint(), p.ticket("ann")
		for want, referral := range map[string]roomhook.Referral{
			"further inside": {Addr: "127.0.0.1:7777" + pin, Ticket: ticket},
			"a fingerprint":  {Addr: farHost + ":7777", Ticket: ticket},
			"not dialled as": {Addr: "ws://" + farHost + "/", Ticket: ticket},
			"no ticket":      {Addr: p.farPeer.DialAddr(), Ticket: "password"},
		} {
			p.refer.Store(&referral)
			assert.Contains(t, p.refused(0, newMatch, peer.ErrProtocol), want)
		}
		assert.Zero(t, strays.Load())

		p.refer.Store(&roomhook.Referral{Addr: farHost + ":7777#" + strings.Repeat("0", 64), Ticket: ticket})
		p.refused(0, newMatch, peer.ErrWrongFingerprint)
	})
}

// A referrer is a host that sends every client on.
type referrer string

func (r referrer) Knock(a transport.Applicant, _ []byte) {
	a.Refuse(&peer.CloseError{Err: transport.ErrElsewhere, Reason: string(r)})
}

func (r referrer) Identity() any { return nil }
func (r referrer) Arrived(any)   {}

func TestAClientIsSentOnOnlyOnce(t *testing.T) {
	play(t, setup{clients: 1}, func(t *testing.T, s *scene) {
		circle := referrer(s.Server.Peer.DialAddr() + " " + transport.TicketPrefix)
		rpchook.Of(s.Server.RPC).Rooms().Host.Store(new(transport.Host(circle)))
		transport.PeerOf(s.Server.Peer).SetTicketCheck(func(string) (transport.Guest, error) { return circle, nil })
		assert.Contains(t, s.refused(0, anyMatch, peer.ErrProtocol), "a second time")
		s.Await(func() bool { return len(s.Server.Peer.Conns()) == 1 })
	})
}

func TestAPartyIsMovedBetweenRoomsOfAnotherServer(t *testing.T) {
	playPair(t, setup{clients: 2}, 1, func(t *testing.T, p *pair) {
		inside := p.join(0, newMatch)
		old := p.far.Room(inside.roomID())
		old.SetLocked(true)
		party := old.RPC().Conns()
		next, err := p.far.CreateFor(t.Context(), "match", nil, party...)
		require.NoError(t, err)
		require.NoError(t, old.Move(next, party...))
		p.refused(1, anyMatch, peer.ErrFull)

		q, ok := room.Next(p.ended(inside.Context()))
		require.True(t, ok)
		p.Run(time.Second)
		_, err = room.Join(t.Context(), inside.Conn, rpc3.New(rpc3.Config{}), q)
		require.NoError(t, err)
		assert.Equal(t, 1, next.Info().Clients)
	})
}

func TestAPlayerComesBackToItsSeatOnAnotherServer(t *testing.T) {
	for _, by := range []string{"identity", "token", "the token for that server"} {
		t.Run(by, func(t *testing.T) {
			playPair(t, setup{}, 1, func(t *testing.T, p *pair) {
				r, err := p.far.Create(t.Context(), "match", nil)
				require.NoError(t, err)
				l := &lingering{scene: p.scene}
				name, q, game := "", anyMatch, l.newGame()
				if by == "identity" {
					name = "ann"
				}
				_, err = room.Join(t.Context(), l.dial(name), game, q)
				require.NoError(t, err)
				for range 20 {
					game.Poll()
					p.Run(delay)
				}
				listing, _ := roomhook.Of(p.far).Listing(r.ID())
				assert.NotEmpty(t, listing.Claims)
				p.Network.Partition(farHost, netsim.Any)
				p.Run(15 * time.Second)
				p.Network.Heal(farHost, netsim.Any)
				p.refused(p.addClient("bob"), byID(r), peer.ErrFull)

				switch by {
				case "identity":
					game = l.newGame()
				case "the token for that server": // as if it came by way of a third
					q = byID(r)
					require.NoError(t, p.Server.Peer.SetCertificate(newCertificate(t)))
				}
				conn, err := p.Clients[0].Peer.Dial(t.Context(), p.Server.Peer.DialAddr(), peer.Credentials(name))
				require.NoError(t, err)
				_, err = room.Join(t.Context(), conn, game, q)
				require.NoError(t, err)
				assert.Equal(t, 1, p.seatsTaken())
			})
		})
	}
}

func newCertificate(t *testing.T) *tls.Certificate {
	cert, err := peer.LoadOrCreateCertificate(filepath.Join(t.TempDir(), "key.pem"))
	require.NoError(t, err)
	return cert
}
