package room

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/internal/roomindex"
	"github.com/farcall/farcall/peer"
)

// A room's ID is its host's, and then this many characters. They have 80 random
// bits, as they are all that keeps strangers out of a private room.
const secretLength = 16

// A catalog holds a host's kinds and rooms, and finds rooms for queries. The seating's lock guards it.
type catalog struct {
	hostID string
	fleet  roomhook.Fleet // nil if the host is in none
	kinds  map[string]*Kind
	byID   map[string]*entry
	made   uint64
	// The public rooms that are not locked, by whether they have a free seat.
	vacant, full roomindex.Index[*entry]
}

// An entry is what a host knows of one room. The seating's lock guards it.
type entry struct {
	room    *Room
	kind    *Kind
	order   uint64
	creator *client // nil if the server made the room

	info    Info // its Labels are replaced, never changed
	private bool
	opened  bool // Open has returned
	used    bool // a client has been admitted
	closed  bool
	listed  bool // others may hear of it
	shared  bool // it was made for a join that would have taken any room

	visits map[*visit]struct{}
	holds  map[*hold]struct{}
	expiry *time.Timer // runs while it is empty
}

func (c *catalog) add(name string, labels map[string]string, creator *client) *entry {
	k := c.kinds[name]
	c.made++
	e := &entry{
		kind: k, order: c.made, creator: creator,
		info:   Info{ID: c.hostID + rand.Text()[:secretLength], Kind: name, Labels: maps.Clone(labels), MaxClients: k.MaxClients},
		visits: map[*visit]struct{}{}, holds: map[*hold]struct{}{},
	}
	c.byID[e.info.ID] = e
	c.file(e)
	return e
}

// file puts an entry that has changed where it belongs.
func (c *catalog) file(e *entry) {
	c.vacant.Remove(e)
	c.full.Remove(e)
	indexed := roomindex.Room{Kind: e.info.Kind, Labels: e.info.Labels, Clients: e.info.Clients, Order: e.order}
	switch {
	case e.closed:
		delete(c.byID, e.info.ID)
	case e.private || e.info.Locked:
	case e.info.full():
		c.full.Put(e, indexed)
	default:
		c.vacant.Put(e, indexed)
	}
	c.announce(e)
}

// announce tells the fleet that an entry has changed, if that is its concern. The fleet
// hears of a shared room while it is still opening, so that joins through other servers fill it.
func (c *catalog) announce(e *entry) {
	wasListed := e.listed
	e.listed = (e.opened || e.shared) && !e.closed && !e.private
	if c.fleet != nil && (e.listed || wasListed) {
		c.fleet.Changed(e.info.ID)
	}
}

// vacancy returns the fullest room that would take a stranger with the query, and
// of those the oldest. It counts rooms that are still opening, so that racing joins share one.
func (c *catalog) vacancy(q Query) (*entry, error) {
	if q.ID != "" {
		e := c.byID[q.ID]
		if err := e.turnsAway(q); err != nil {
			return nil, err
		}
		if e.info.full() {
			return nil, refusal(peer.ErrFull, "the room's %d seats are taken", e.info.MaxClients)
		}
		return e, nil
	}
	if c.kinds[q.Kind] == nil {
		return nil, unknownKind(q.Kind)
	}
	if best, ok := c.vacant.Best(q.Kind, q.Labels); ok {
		return best, nil
	}
	if _, ok := c.full.Best(q.Kind, q.Labels); ok {
		return nil, refusal(peer.ErrFull, "the rooms that match are full")
	}
	return nil, errNoMatch()
}

func errNoMatch() error { return &peer.CloseError{Err: ErrNotFound} }

func unknownKind(name string) error { return refusal(ErrNotFound, "the host defines no kind %q", name) }

// turnsAway returns why a stranger with the query may not enter, even if there is a seat. e may be nil.
func (e *entry) turnsAway(q Query) error {
	switch {
	case e == nil || e.closed || !q.matches(e.info) || e.private && q.ID == "":
		return errNoMatch()
	case e.info.Locked:
		return refusal(peer.ErrNotAccepting, "the room is locked")
	}
	return nil
}

// emptyTimeout returns how long the room may be empty. 0 or less is for ever.
func (e *entry) emptyTimeout() time.Duration {
	if e.creator == nil {
		return e.kind.EmptyTimeout
	}
	return cmp.Or(e.kind.EmptyTimeout, defaultEmptyTimeout)
}

// matching returns the rooms that have opened and match, oldest first.
func (c *catalog) matching(q Query) (entries []*entry) {
	candidates := maps.Values(c.byID)
	if q.ID != "" {
		candidates = slices.Values([]*entry{c.byID[q.ID]})
	}
	for e := range candidates {
		if e != nil && e.opened && q.matches(e.info) {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.order, b.order) })
	return entries
}
