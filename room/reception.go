package room

import (
	"math"
	"net/netip"
	"sync"

	"golang.org/x/time/rate"

	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room/internal/protocol"
)

// A reception takes clients' requests, and holds them to their rate. It implements [transport.Host].
type reception struct {
	seating *seating

	mu      sync.Mutex
	clients map[*peer.Conn]*client
}

// A client is a dialled connection that has asked the host for something, here or at another server.
type client struct {
	key      any // its *peer.Conn, or else its guestKey
	origin   netip.Prefix
	requests *rate.Limiter // nil for a guest, whose own server holds it to its rate
	// The seating's lock guards these counts of rooms, and of tickets that have not been used.
	joined, created, tickets int
}

// gone reports whether the client has disconnected. It needs the seating's lock held.
func (c *client) gone() bool {
	if conn, ok := c.key.(*peer.Conn); ok {
		return conn.Context().Err() != nil
	}
	return c.joined+c.tickets == 0
}

// A wish is what a client asks for.
type wish struct {
	client *client
	query  Query
	mode   roomhook.Mode
	keys   []any    // by which a seat can be held for it
	claims []uint64 // the same keys, as the fleet knows them
}

// An application is one request for a seat.
type application struct {
	transport.Applicant
	wish
	conn   *peer.Conn
	token  string
	ticket *guest // nil unless it came with one
}

var modes = map[protocol.Verb]roomhook.Mode{
	protocol.Join: roomhook.Join, protocol.JoinOrCreate: roomhook.JoinOrCreate, protocol.Create: roomhook.Create,
}

func newReception(s *seating) *reception {
	return &reception{seating: s, clients: map[*peer.Conn]*client{}}
}

func (r *reception) Knock(a transport.Applicant, request []byte) {
	if err := r.take(a, request); err != nil {
		a.Refuse(err)
	}
}

func (r *reception) take(a transport.Applicant, encoded []byte) error {
	cfg, conn := &r.seating.cfg, a.Conn().(*peer.Conn)
	c := r.clientOf(Via(conn))
	if !c.requests.Allow() {
		return refusal(peer.ErrOverLimit, "more than %d joins and lists a second", cfg.JoinRate)
	}
	request, ok := protocol.ParseRequest(encoded)
	if !ok {
		return refusal(peer.ErrProtocol, "a malformed request")
	}
	if err := checkLabels(request.Labels, cfg.MaxLabelSize); err != nil {
		return err
	}
	q := Query{ID: request.ID, Kind: request.Kind, Labels: request.Labels}
	switch request.Verb {
	case protocol.List:
		writer := &listWriter{seating: r.seating}
		go writer.answer(a, q)
	case protocol.Join, protocol.JoinOrCreate, protocol.Create:
		w := wish{client: c, query: q, mode: modes[request.Verb], keys: keysOf(request.Token, conn.Identity())}
		r.seating.apply(&application{Applicant: a, wish: w, conn: conn, token: request.Token})
	default:
		return refusal(peer.ErrWrongVersion, "the host does not know requests of type %d", request.Verb)
	}
	return nil
}

func (r *reception) clientOf(conn *peer.Conn) *client {
	r.mu.Lock()
	c, known := r.clients[conn]
	if !known {
		perSecond := min(r.seating.cfg.JoinRate, math.MaxInt/joinBurstSeconds)
		c = &client{key: conn, origin: transport.Of(conn).Origin(), requests: rate.NewLimiter(rate.Limit(perSecond), joinBurstSeconds*perSecond)}
		r.clients[conn] = c
	}
	r.mu.Unlock()
	if !known {
		transport.Of(conn).OnEnd(func(error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.clients, conn)
		})
	}
	return c
}
