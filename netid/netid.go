// Package netid gives objects an identity that means the same on every machine.
//
// Embed [Object] in a struct and add a pointer to it to a [Manager]. That
// pointer then travels in calls as its [ID], and arrives as whatever object the
// receiver's manager holds under that ID.
package netid

import "github.com/farcall/farcall/internal/identity"

// An ID names an object across machines. 0 is no object.
type ID uint64

// MaxFixedID ends the range, from 1, that [Manager.Add] never issues. Use it
// for the IDs that both ends know in advance.
const MaxFixedID ID = 1<<32 - 1

// Networked is a pointer to a struct that embeds [Object].
type Networked interface {
	NetworkID() ID
	identity.Holder
}

type cell = identity.Cell

// Object makes a pointer to the struct that embeds it [Networked]. The zero
// Object is in no manager, and neither is a copy of one that is.
type Object struct{ cell }

// NetworkID returns the object's ID, or 0 while it is in no manager. It is safe
// for concurrent use.
func (o *Object) NetworkID() ID {
	if o == nil {
		return 0
	}
	if r := identity.Of(o); r != nil {
		return ID(r.ID)
	}
	return 0
}
