package replica_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

func TestNoOwnerAndNoNodeCanStillBeAsked(t *testing.T) {
	world, err := replica.NewServer(rpc3.New(rpc3.Config{Polled: true}), replica.Config{})
	require.NoError(t, err)
	require.NoError(t, replica.Register[Player](world, "Player"))
	player := &Player{}
	node, err := world.Spawn(player)
	require.NoError(t, err)

	require.Nil(t, node.Owner())
	node.Owner().SetValue("an account")
	assert.Nil(t, node.Owner().Value())

	node.Despawn()
	assert.Equal(t, replica.Despawned, node.Ending())
	assert.Equal(t, replica.Removed, replica.NodeOf(player).Ending())
}
