package room_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

func TestALocalCallIsInNoRoom(t *testing.T) {
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Where", func(caller *rpc3.Caller) {
		_, inRoom := room.Of(caller.Conn())
		assert.False(t, inRoom)
		assert.Nil(t, room.Via(caller.Conn()))
	})
	assert.NoError(t, rpc.Local().Call("Where"))
}

func TestCreateNeedsAKind(t *testing.T) {
	_, err := room.Create(t.Context(), nil, nil, "", nil)
	assert.EqualError(t, err, "room: create: the kind is empty")
}
