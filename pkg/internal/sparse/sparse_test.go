package sparse

import (
	"math/bits"
	"reflect"
	"runtime"
	"testing"
	"time"
	"weak"

	"pgregory.net/rapid"
)

type part struct {
	Flag    bool
	Text    string
	Small   int16
	Numbers []int64
	Rate    float64
	Next    *int
	Names   map[string]bool
}

// whole has more words than one word has bits.
type whole struct {
	First part
	Rest  [9]part
	Last  uint8
}

func TestUnpackGivesWhatWasPacked(t *testing.T) {
	layout := LayoutOf[whole]()
	rapid.Check(t, func(t *rapid.T) {
		original := rapid.Make[*whole]().Draw(t, "value")
		if got := layout.Unpack(layout.Pack(original)); !reflect.DeepEqual(got, original) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestZeroWordsAreLeftOut(t *testing.T) {
	layout := LayoutOf[whole]()
	packed := layout.Pack(&whole{First: part{Text: "kept"}, Last: 1})
	bitmap := (layout.words + bits.UintSize - 1) / bits.UintSize
	if cap(packed.words) != bitmap+2 || cap(packed.pointers) != 1 {
		t.Errorf("it keeps %d words and %d pointers", cap(packed.words), cap(packed.pointers))
	}
}

func TestPackedValueKeepsWhatItPointsToAlive(t *testing.T) {
	type target [64]byte
	type holder struct {
		pointer  *target
		slice    []target
		table    map[int]*target
		channel  chan *target
		function func() *target
		boxed    any
		array    [2]struct{ pointer *target }
		at       time.Time
	}
	var targets []weak.Pointer[target]
	watched := func(p *target) *target {
		targets = append(targets, weak.Make(p))
		return p
	}
	layout := LayoutOf[holder]()
	packed := func() Packed[holder] {
		captured := watched(new(target))
		h := &holder{
			pointer: watched(new(target)), slice: make([]target, 1), table: map[int]*target{0: watched(new(target))},
			channel: make(chan *target, 1), function: func() *target { return captured }, boxed: watched(new(target)),
			at: time.Unix(1, 0).In(time.FixedZone("east", 3600)),
		}
		watched(&h.slice[0])
		h.channel <- watched(new(target))
		h.array[1].pointer = watched(new(target))
		return layout.Pack(h)
	}()
	runtime.GC()
	runtime.GC()
	for i, p := range targets {
		if p.Value() == nil {
			t.Errorf("target %d was collected", i)
		}
	}
	if zone, _ := layout.Unpack(packed).at.Zone(); zone != "east" {
		t.Errorf("the zone is %q", zone)
	}
}
