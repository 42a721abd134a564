package message

import "github.com/farcall/farcall/peer"

// A Route is the way that a request travels: 0 for a nested one, and otherwise its channel plus 1.
type Route uint8

// RouteOf returns the route of a request that travels as a control message, or else on the channel.
func RouteOf(control bool, channel uint8) Route {
	if control {
		return 0
	}
	return Route(channel + 1)
}

const routes = peer.Channels + 1

// Started holds, for each route, the highest ID of a request that has started. A route that it lacks has had none.
type Started []uint64

// Add records that a request has started.
func (s *Started) Add(route Route, id uint64) {
	for len(*s) <= int(route) {
		*s = append(*s, 0)
	}
	(*s)[route] = max((*s)[route], id)
}

// MayInclude reports whether a request can be among those that have started.
func (s Started) MayInclude(route Route, id uint64) bool {
	return int(route) < len(s) && id <= s[route]
}

// Intersect returns the requests that may be in both.
func (s Started) Intersect(other Started) Started {
	both := make(Started, min(len(s), len(other)))
	for route := range both {
		both[route] = min(s[route], other[route])
	}
	return both
}
