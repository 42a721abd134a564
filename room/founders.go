package room

import "net/netip"

// founders holds the open rooms that clients have created, oldest first, by the
// network that each came from. The seating's lock guards it.
//
// An empty room outlives its creator's connection, and the limit on that. So
// without these, one machine could fill a host by dialling again and again.
type founders map[netip.Prefix][]*entry

func (f founders) add(e *entry) {
	f[e.creator.origin] = append(f[e.creator.origin], e)
}

func (f founders) remove(e *entry) {
	origin := e.creator.origin
	f[origin] = without(f[origin], e)
	if len(f[origin]) == 0 {
		delete(f, origin)
	}
}

// abandoned returns the empty rooms whose creator has disconnected, without the newest keep of them.
func (f founders) abandoned(origin netip.Prefix, keep int) (rooms []*entry) {
	for _, e := range f[origin] {
		if e.info.Clients == 0 && e.creator.gone() {
			rooms = append(rooms, e)
		}
	}
	return rooms[:max(0, len(rooms)-keep)]
}
