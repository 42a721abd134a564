package codec_test

import (
	"fmt"
	"log"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/netid"
)

func Example() {
	data, err := codec.Marshal([]int{10, 300})
	if err != nil {
		log.Fatal(err)
	}
	var floats []float32
	fmt.Println(codec.Unmarshal(data, &floats), floats)
	var small []int8
	fmt.Println(codec.Unmarshal(data, &small))
	// Output:
	// <nil> [10 300]
	// at [1] in []int8: expected int8, got integer 300, which is out of range
}

func ExampleDeref() {
	type Door struct {
		netid.Object
		Open bool
	}
	// Each machine has its own door, under the same ID.
	ours, theirs := &Door{Open: true}, &Door{}
	here, there := netid.NewManager(), netid.NewManager()
	if here.AddWithID(ours, 7) != nil || there.AddWithID(theirs, 7) != nil {
		log.Fatal("ID 7 is taken")
	}
	data, err := codec.Marshal(codec.Deref(ours))
	if err != nil {
		log.Fatal(err)
	}

	dec := codec.Decoder{Objects: there, AllowDeref: true}
	if err := dec.Reset(data); err != nil {
		log.Fatal(err)
	}
	var door *Door
	if err := dec.Decode(&door); err != nil {
		log.Fatal(err)
	}
	fmt.Println(door == theirs, theirs.Open)
	dec.Commit()
	fmt.Println(door == theirs, theirs.Open)
	// Output:
	// true false
	// true true
}
