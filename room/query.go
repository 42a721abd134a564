package room

import "maps"

// A Query says which rooms are wanted. A room must match all that is set.
type Query struct {
	ID, Kind string
	// Labels must all be among the room's. They become the labels of a room that is created.
	Labels map[string]string
	// Create has [Join] create a room of the Kind, if no such room has a free seat.
	// A query with an ID never creates one.
	Create bool
}

// matches reports whether a room has the query's ID, kind and labels.
func (q Query) matches(room Info) bool {
	if q.ID != "" && q.ID != room.ID || q.Kind != "" && q.Kind != room.Kind {
		return false
	}
	for key, want := range q.Labels {
		if value, ok := room.Labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}

// Info is a snapshot of a room.
type Info struct {
	ID, Kind string
	Labels   map[string]string
	// Clients counts the seats that are taken, reserved or held. A MaxClients of 0 is no limit.
	Clients, MaxClients int
	Locked              bool
}

func (i Info) clone() Info {
	i.Labels = maps.Clone(i.Labels)
	return i
}

func (i Info) full() bool { return i.MaxClients > 0 && i.Clients >= i.MaxClients }
