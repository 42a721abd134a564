// Package roomindex finds the fullest room that has a kind and labels, without reading the others.
package roomindex

import (
	"cmp"
	"container/heap"
)

// A Room is what an index knows of one. Its labels must not change.
type Room struct {
	Kind    string
	Labels  map[string]string
	Clients int
	// Order breaks ties: the lowest wins.
	Order uint64
}

// Has reports whether the room has all of the labels.
func (r *Room) Has(labels map[string]string) bool {
	for key, want := range labels {
		if value, ok := r.Labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}

func (r *Room) beats(other *Room) bool {
	return cmp.Or(cmp.Compare(r.Clients, other.Clients), cmp.Compare(other.Order, r.Order)) > 0
}

// An Index holds rooms by a key of the caller's. The zero Index is empty. It is not safe for concurrent use.
type Index[K comparable] struct {
	postings map[K][]*posting[K]
	rankings map[term]*ranking[K]
}

// A term is a kind, or a kind with one label.
type term struct {
	kind, key, value string
	labelled         bool
}

// A posting is a room's place in the ranking of one term.
type posting[K comparable] struct {
	key      K
	room     *Room
	term     term
	position int
}

// Put adds a room, or replaces it.
func (x *Index[K]) Put(key K, room Room) {
	x.Remove(key)
	if x.postings == nil {
		x.postings, x.rankings = map[K][]*posting[K]{}, map[term]*ranking[K]{}
	}
	for _, t := range termsOf(room.Kind, room.Labels) {
		if x.rankings[t] == nil {
			x.rankings[t] = new(ranking[K])
		}
		p := &posting[K]{key: key, room: &room, term: t}
		heap.Push(x.rankings[t], p)
		x.postings[key] = append(x.postings[key], p)
	}
}

// Remove takes a room away, if it is there.
func (x *Index[K]) Remove(key K) {
	for _, p := range x.postings[key] {
		r := x.rankings[p.term]
		heap.Remove(r, p.position)
		if r.Len() == 0 {
			delete(x.rankings, p.term)
		}
	}
	delete(x.postings, key)
}

// Best returns the fullest room that matches. With one label or none it reads one
// room. With more it reads some of those that have the rarest.
func (x *Index[K]) Best(kind string, labels map[string]string) (key K, ok bool) {
	var rarest ranking[K]
	for _, t := range termsOf(kind, labels) {
		r := x.rankings[t]
		if r == nil {
			return key, false
		}
		if rarest == nil || r.Len() <= rarest.Len() {
			rarest = *r
		}
	}
	best := rarest.search(0, labels, nil)
	if best == nil {
		return key, false
	}
	return best.key, true
}

func termsOf(kind string, labels map[string]string) []term {
	terms := append(make([]term, 0, 1+len(labels)), term{kind: kind})
	for key, value := range labels {
		terms = append(terms, term{kind, key, value, true})
	}
	return terms
}

// A ranking is a heap of the rooms that have a term, with the fullest on top.
type ranking[K comparable] []*posting[K]

// search returns the best match at or under position i, if that beats best, and otherwise best.
func (r ranking[K]) search(i int, labels map[string]string, best *posting[K]) *posting[K] {
	switch {
	case i >= len(r) || best != nil && !r[i].room.beats(best.room):
		return best
	case r[i].room.Has(labels):
		return r[i]
	}
	return r.search(2*i+2, labels, r.search(2*i+1, labels, best))
}

func (r ranking[K]) Len() int           { return len(r) }
func (r ranking[K]) Less(i, j int) bool { return r[i].room.beats(r[j].room) }

func (r ranking[K]) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].position, r[j].position = i, j
}

func (r *ranking[K]) Push(item any) {
	p := item.(*posting[K])
	p.position = len(*r)
	*r = append(*r, p)
}

func (r *ranking[K]) Pop() any {
	last := len(*r) - 1
	p := (*r)[last]
	(*r)[last] = nil
	*r = (*r)[:last]
	return p
}
