// Package jsonvalue translates between JSON and the values that calls carry.
//
// What JSON lacks is written as an object with one key, which starts with "$":
//
//	{"$bytes": "aGk="}                   bytes, in base64
//	{"$text": "hi"}                      bytes that are text
//	{"$object": 7}                       a reference to a networked object
//	{"$time": "2030-01-02T15:04:05Z"}    a time
//	{"$float": "NaN"}                    NaN, +Inf or -Inf
//	{"$map": [[1, "one"], [2, "two"]]}   a map with any keys
//	{"$ext": [5, "aGk="]}                another MessagePack extension
//
// [Parse] reads all that [Format] writes.
package jsonvalue

// The keys of the forms above.
const (
	formBytes  = "$bytes"
	formText   = "$text"
	formObject = "$object"
	formTime   = "$time"
	formFloat  = "$float"
	formMap    = "$map"
	formExt    = "$ext"
)

// The extension types of a time and of an object reference.
const (
	extTime   = -1
	extObject = 79
)
