package replica_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

const password = "open sesame"

type locker struct {
	netid.Object
	Code     string          `rep:"owner"`
	Private  map[string]bool `rep:"owner"`
	Public   map[string]bool `rep:""`
	Next     *locker         `rep:""`
	handedOn func()
}

func (l *locker) NodeOwnerChanged(*replica.Node, *replica.Client) {
	if l.handedOn != nil {
		l.handedOn()
	}
}

func playLockers(t *testing.T, test func(t *testing.T, r *rig, ada, bob *machine)) {
	nothing := func(*locker) {}
	setUp := only[locker](replica.ClientCall("Whisper", nothing), replica.Multicast("Knock", nothing))
	play(t, cleanLink, setUp, func(t *testing.T, r *rig) { test(t, r, r.join(), r.join()) })
}

// A parent's callback runs before its child has heard of their new owner.
func TestACallFromACallbackSendsNoWipedSecretOfAChild(t *testing.T) {
	playLockers(t, func(t *testing.T, r *rig, ada, bob *machine) {
		parent, key := &locker{}, &locker{}
		child := &locker{Code: password, Next: key}
		top := r.spawn(parent, replica.OwnedBy(r.client(ada)))
		r.spawn(key, replica.ChildOf(top), replica.OwnerOnly())
		r.spawn(child, replica.ChildOf(top))
		r.converge()
		require.True(t, mentions(ada.takeHeard(), []byte(password)))

		child.Code = "wiped"
		parent.handedOn = func() { assert.NoError(t, r.server.Call(key, "Whisper")) }
		require.NoError(t, top.SetOwner(r.client(bob)))
		r.converge()
		assert.False(t, mentions(bob.takeHeard(), []byte(password)))
	})
}

// An update names the keys that a map has lost.
func TestAKeyThatCameAndWentWhileANodeWasLentIsNotSent(t *testing.T) {
	playLockers(t, func(t *testing.T, r *rig, ada, bob *machine) {
		l := &locker{Private: map[string]bool{}}
		node := r.spawn(l, replica.OwnedBy(r.client(ada)))
		r.converge()

		require.NoError(t, node.SetOwner(r.client(bob)))
		l.Private[password] = true
		require.NoError(t, r.server.Call(l, "Whisper"))
		clear(l.Private)
		require.NoError(t, node.SetOwner(r.client(ada)))
		r.converge()
		assert.True(t, mentions(bob.takeHeard(), []byte(password)))
		assert.False(t, mentions(ada.takeHeard(), []byte(password)))
	})
}

func TestWhatCameAndWentWhileANodeWasHiddenIsNotSent(t *testing.T) {
	playLockers(t, func(t *testing.T, r *rig, ada, bob *machine) {
		l, hidden := &locker{Public: map[string]bool{}}, false
		node := r.spawn(l, replica.OwnedBy(r.client(bob)), replica.RelevantTo(func(c *replica.Client) bool { return !hidden || c == r.client(bob) }))
		part := r.spawn(&locker{}, replica.ChildOf(node))
		r.converge()

		hidden = true
		part.Despawn() // by this the server learns that the node is hidden, and leaves its removal to the Tick
		l.Public[password] = true
		require.NoError(t, r.server.Call(l, "Whisper"))
		clear(l.Public)
		hidden = false
		r.converge()
		assert.True(t, mentions(bob.takeHeard(), []byte(password)))
		assert.False(t, mentions(ada.takeHeard(), []byte(password)))
	})
}
