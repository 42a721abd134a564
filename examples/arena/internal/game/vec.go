package game

import "math"

// A Vec is a point of the map, or the way from one to another. Whole numbers are the middles of cells.
type Vec struct{ X, Y float64 }

// Plus returns v + w.
func (v Vec) Plus(w Vec) Vec { return Vec{v.X + w.X, v.Y + w.Y} }

// Minus returns v - w.
func (v Vec) Minus(w Vec) Vec { return Vec{v.X - w.X, v.Y - w.Y} }

// Times returns v scaled. The conversions round each product. Without them Go may fuse it with
// a later sum on some processors, and a client on another, or in a browser, would predict wrongly.
func (v Vec) Times(factor float64) Vec { return Vec{float64(v.X * factor), float64(v.Y * factor)} }

// Length returns how long v is. Unlike math.Hypot, it gives the same bits in every language.
func (v Vec) Length() float64 { return math.Sqrt(float64(v.X*v.X) + float64(v.Y*v.Y)) }

// Cell returns the middle of the cell that v is in.
func (v Vec) Cell() Vec { return Vec{math.Round(v.X), math.Round(v.Y)} }

// Unit returns v with a length of 1, unless it is zero.
func (v Vec) Unit() Vec {
	if v == (Vec{}) {
		return v
	}
	return v.Times(1 / v.Length())
}

// beside reports whether v is within a distance of the line from zero to end, and between the line's ends.
func (v Vec) beside(end Vec, distance float64) bool {
	way := end.Unit()
	along, across := v.X*way.X+v.Y*way.Y, v.X*way.Y-v.Y*way.X
	return along >= 0 && along <= end.Length() && math.Abs(across) <= distance
}
