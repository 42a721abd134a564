package room

import "github.com/farcall/farcall/internal/rpchook"

// This file lets tools, such as the inspector, find a host's rooms.

func init() { rpchook.OfHost = func(host any) any { return host.(*Host).rpc } }

// announce tells the tools that watch the host's RPC of a room whose Open is about to run.
func (r *Room) announce() { r.seating.rpc.Observers().RoomOpening(r) }
