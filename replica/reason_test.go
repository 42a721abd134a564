package replica

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/replica/internal/sender"
)

// Explain turns the one into the other by its number.
func TestTheSendersReasonsHaveTheNumbersOfThePublicOnes(t *testing.T) {
	for public, own := range map[Reason]sender.Reason{
		NotReplicated: sender.NotReplicated, NotJoined: sender.NotJoined, NotRelevant: sender.NotRelevant,
		Condition: sender.Condition, Unsendable: sender.Unsendable, Dormant: sender.Dormant, Pending: sender.Pending,
		OverBudget: sender.OverBudget, InFlight: sender.InFlight, Delivered: sender.Delivered, NotKnown: sender.NotKnown,
	} {
		assert.Equal(t, public, Reason(own))
	}
}
