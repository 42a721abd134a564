package replica_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/replica/internal/protocol"
	"github.com/farcall/farcall/rpc3"
)

type squad struct {
	netid.Object
	Members []*squad `rep:""`
}

// loseUpdates has a client get batches only.
func loseUpdates(m *machine) {
	m.rpc.InterceptIncoming(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
		if call.Name == protocol.CallUpdate {
			return nil
		}
		return next(ctx)
	})
}

// The ID of an object that has left may come back, even as another object's.
func TestOnlyTheServerFillsInAPointerAgain(t *testing.T) {
	play(t, cleanLink, only[squad](), func(t *testing.T, r *rig) {
		client := r.join()
		first, second, hidden := &squad{}, &squad{}, true
		firstNode, secondNode := r.spawn(first), r.spawn(second)
		team := &squad{Members: []*squad{first, second}}
		r.spawn(team)
		r.converge()
		firstNode.SetRelevance(func(*replica.Client) bool { return !hidden })
		r.converge()

		loseUpdates(client)
		team.Members[0], hidden = nil, false
		r.until(func() bool { return copyOf(client, first) != nil })
		secondNode.SetRelevance(func(*replica.Client) bool { return false }) // the client makes the slice anew
		r.until(func() bool { return copyOf(client, second) == nil })

		require.NotNil(t, copyOf(client, team))
		assert.Equal(t, []*squad{nil, nil}, copyOf(client, team).Members)
	})
}

// playLoaded runs a test on a server that keeps places, in a game with one load-time node of type T.
func playLoaded[T any, P interface {
	*T
	netid.Networked
}](t *testing.T, test func(*testing.T, *rig)) {
	setUp := func(w *replica.World) {
		only[T]()(w)
		must(w.Load(func() error { _, err := w.Spawn(P(new(T))); return err }))
	}
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 1, cleanLink, setUp)
		r.serve(replica.Config{Linger: linger})
		test(t, r)
	})
}

// connectLingering is like connect, for a client that keeps its objects while it is away.
func (r *rig) connectLingering() *machine {
	return r.dial(r.equip(r.machine(), replica.NewClient, replica.Config{Linger: linger}, r.setUp))
}

type banner struct {
	netid.Object
	Motto struct {
		Text    string
		Bearers []*banner
	} `rep:"initial"`
}

// Filling in a pointer gives the client's old value a version that is later than the server's new one.
func TestAClientThatComesBackTakesTheInitialFieldsOfALoadTimeNode(t *testing.T) {
	playLoaded[banner](t, func(t *testing.T, r *rig) {
		flag, bearer, hidden := first[banner](r.server), &banner{}, true
		r.spawn(bearer, replica.RelevantTo(func(*replica.Client) bool { return !hidden }))
		flag.Motto.Text, flag.Motto.Bearers = "old", []*banner{bearer}
		client := r.connectLingering()
		r.settle()

		flag.Motto.Text, flag.Motto.Bearers = "new", []*banner{nil, bearer}
		r.settle()
		hidden = false
		r.settle()
		mine := copyOf(client, flag)
		require.Equal(t, "old", mine.Motto.Text)
		require.Equal(t, []*banner{copyOf(client, bearer)}, mine.Motto.Bearers)

		client.conn.Abort(peer.ErrTimeout)
		client.remote.Abort(peer.ErrTimeout)
		hidden = true
		r.dial(client)
		r.settle()
		hidden = false
		r.settle()
		assert.Equal(t, "new", mine.Motto.Text)
		assert.Equal(t, []*banner{nil, copyOf(client, bearer)}, mine.Motto.Bearers)
	})
}

type plaque struct {
	netid.Object
	Text     string `rep:"initial,notify=OnText,always"`
	notified int
}

func (p *plaque) OnText() { p.notified++ }

func TestAClientThatComesBackIsNotNotifiedOfAnInitialFieldThatItHas(t *testing.T) {
	playLoaded[plaque](t, func(t *testing.T, r *rig) {
		original := first[plaque](r.server)
		original.Text = "set after loading"
		client := r.connectLingering()
		r.settle()
		mine := copyOf(client, original)
		require.Equal(t, 1, mine.notified)

		client.conn.Abort(peer.ErrTimeout)
		client.remote.Abort(peer.ErrTimeout)
		r.dial(client)
		r.settle()
		assert.Equal(t, original.Text, mine.Text)
		assert.Equal(t, 1, mine.notified)
	})
}
