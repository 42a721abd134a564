package replica_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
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
