package main

import (
	"log"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

type (
	vector  struct{ X, Y, Z float64 }
	rotator struct{ Pitch, Yaw, Roll float64 }
	colour  struct{ R, G, B, A uint8 }
)

// A Sample has a replicated field of each kind.
type Sample struct {
	netid.Object
	Int     int     `rep:"notify=OnInt"`
	Byte    byte    `rep:"notify=OnByte"`
	Float   float32 `rep:"notify=OnFloat"`
	String  string  `rep:"notify=OnString"`
	Vector  vector  `rep:"notify=OnVector,quant=0.25"`
	Rotator rotator `rep:"notify=OnRotator,quant=1,min=-180,max=180"` // 9 bits an angle
	Colour  colour  `rep:"notify=OnColour"`
}

// register is the same at both ends.
func register(world *replica.World) error {
	return replica.Register[Sample](world, "Sample",
		replica.ServerCall("SetInt", (*Sample).SetInt),
		replica.ServerCall("SetByte", (*Sample).SetByte),
		replica.ServerCall("SetFloat", (*Sample).SetFloat),
		replica.ServerCall("SetString", (*Sample).SetString),
		replica.ServerCall("SetVector", (*Sample).SetVector),
		replica.ServerCall("SetRotator", (*Sample).SetRotator),
		replica.ServerCall("SetColour", (*Sample).SetColour),
	)
}

// A notification runs once its field has the new value, and is given the old.

func (s *Sample) OnInt(old int)         { s.log("Int     %v -> %v", old, s.Int) }
func (s *Sample) OnByte(old byte)       { s.log("Byte    %v -> %v", old, s.Byte) }
func (s *Sample) OnFloat(old float32)   { s.log("Float   %v -> %v", old, s.Float) }
func (s *Sample) OnString(old string)   { s.log("String  %q -> %q", old, s.String) }
func (s *Sample) OnVector(old vector)   { s.log("Vector  %v -> %v", old, s.Vector) }
func (s *Sample) OnRotator(old rotator) { s.log("Rotator %v -> %v", old, s.Rotator) }
func (s *Sample) OnColour(old colour)   { s.log("Colour  %v -> %v", old, s.Colour) }

func (s *Sample) log(format string, old, now any) {
	side := "client: "
	if replica.NodeOf(s).Role() == replica.Authority {
		side = "server: "
	}
	log.Printf(side+format, old, now)
}

// The server calls. Only the sample's owner may make them.

func (s *Sample) SetInt(v int) error         { s.Int = v; return s.notify("Int") }
func (s *Sample) SetByte(v byte) error       { s.Byte = v; return s.notify("Byte") }
func (s *Sample) SetFloat(v float32) error   { s.Float = v; return s.notify("Float") }
func (s *Sample) SetString(v string) error   { s.String = v; return s.notify("String") }
func (s *Sample) SetVector(v vector) error   { s.Vector = v; return s.notify("Vector") }
func (s *Sample) SetRotator(v rotator) error { s.Rotator = v; return s.notify("Rotator") }
func (s *Sample) SetColour(v colour) error   { s.Colour = v; return s.notify("Colour") }

// notify runs notifications on the server, where an assignment alone runs none.
func (s *Sample) notify(fields ...string) error {
	for _, field := range fields {
		if err := replica.NodeOf(s).World().Notify(s, field); err != nil {
			return err
		}
	}
	return nil
}
