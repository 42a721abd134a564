// Package fleet makes many servers one game, or one service. They meet on NATS, which
// holds the list of servers and rooms. Game traffic never passes through it.
//
// Each server calls [Join]. A client then calls room.Join through any of them, and is
// taken to the room's own. [Member.Resolve] finds a service's servers for a pool, and
// [Member.Signal] reaches a group's members on all servers.
//
//  1. A room's own server has the last word on its seats, so none is given twice.
//  2. A new room is made on the least loaded server, and never on one that drains.
//  3. A server that is killed leaves the list within 5 s, with its rooms.
//  4. While NATS is down, running rooms and local joins go on. The list mends itself afterwards.
//
// The members trust each other: whoever may publish on the fleet's subjects can give a client any identity.
package fleet
