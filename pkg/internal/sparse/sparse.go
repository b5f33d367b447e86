// Package sparse keeps a large struct that is mostly zero in little memory, by
// leaving out its zero words. It imports only the standard library.
//
// Packing and unpacking is a shallow copy, as an assignment is. Pointers are kept as
// pointers, apart from the other words, so the garbage collector still sees them.
package sparse

import (
	"math/bits"
	"reflect"
	"unsafe"
)

const wordSize = unsafe.Sizeof(uint(0))

// Packed is a *T with only the words that are not zero. The zero Packed is nil.
type Packed[T any] struct {
	// words begins with a bit for each word of T, which is set if that word is kept.
	// The kept words follow in order, here or in pointers.
	words    []uint
	pointers []unsafe.Pointer
}

// Layout knows which words of a T are pointers.
type Layout[T any] struct {
	// pointers has a bit for each word.
	pointers []uint
	words    int
}

// LayoutOf returns the layout of T, which must be aligned to a word.
func LayoutOf[T any]() *Layout[T] {
	t := reflect.TypeFor[T]()
	if uintptr(t.Align()) < wordSize {
		panic("sparse: " + t.String() + " is not aligned to a word")
	}
	words := int(t.Size() / wordSize)
	l := &Layout[T]{words: words, pointers: make([]uint, (words+bits.UintSize-1)/bits.UintSize)}
	l.findPointers(t, 0)
	return l
}

func (l *Layout[T]) findPointers(t reflect.Type, offset uintptr) {
	mark := func(word uintptr) { l.pointers[word/bits.UintSize] |= 1 << (word % bits.UintSize) }
	switch t.Kind() {
	case reflect.Struct:
		for i := range t.NumField() {
			l.findPointers(t.Field(i).Type, offset+t.Field(i).Offset)
		}
	case reflect.Array:
		for i := range uintptr(t.Len()) {
			l.findPointers(t.Elem(), offset+i*t.Elem().Size())
		}
	case reflect.Interface:
		mark(offset / wordSize)
		mark(offset/wordSize + 1)
	case reflect.Pointer, reflect.UnsafePointer, reflect.String, reflect.Slice, reflect.Map, reflect.Chan, reflect.Func:
		mark(offset / wordSize)
	}
}

// Pack returns a packed copy of *v. Nothing else may use *v meanwhile.
func (l *Layout[T]) Pack(v *T) Packed[T] {
	if v == nil {
		return Packed[T]{}
	}
	source, kept := l.wordsOf(v), make([]uint, 0, 8)
	numbers, pointers := 0, 0
	for group, isPointer := range l.pointers {
		var set uint
		for bit, word := range source[group*bits.UintSize : min(l.words, (group+1)*bits.UintSize)] {
			set |= min(word, 1) << bit
		}
		kept = append(kept, set)
		numbers, pointers = numbers+bits.OnesCount(set&^isPointer), pointers+bits.OnesCount(set&isPointer)
	}
	p := Packed[T]{append(make([]uint, 0, len(kept)+numbers), kept...), make([]unsafe.Pointer, 0, pointers)}
	l.each(source, kept,
		func(number *uint) { p.words = append(p.words, *number) },
		func(pointer *unsafe.Pointer) { p.pointers = append(p.pointers, *pointer) })
	return p
}

// Unpack returns a new copy of what was packed.
func (l *Layout[T]) Unpack(p Packed[T]) *T {
	if p.words == nil {
		return nil
	}
	return l.UnpackInto(new(T), p)
}

// UnpackInto is Unpack into a T that is zero. What was packed must not have been nil.
func (l *Layout[T]) UnpackInto(v *T, p Packed[T]) *T {
	kept, numbers, pointers := p.words[:len(l.pointers)], p.words[len(l.pointers):], p.pointers
	l.each(l.wordsOf(v), kept,
		func(number *uint) { *number, numbers = numbers[0], numbers[1:] },
		func(pointer *unsafe.Pointer) { *pointer, pointers = pointers[0], pointers[1:] })
	return v
}

// each visits the kept words in order, each as what it is.
func (l *Layout[T]) each(words, kept []uint, number func(*uint), pointer func(*unsafe.Pointer)) {
	for group, set := range kept {
		for ; set != 0; set &= set - 1 {
			bit := bits.TrailingZeros(set)
			if word := &words[group*bits.UintSize+bit]; l.pointers[group]>>bit&1 == 0 {
				number(word)
			} else {
				pointer((*unsafe.Pointer)(unsafe.Pointer(word))) //nolint:gosec // the layout says that it is one
			}
		}
	}
}

func (l *Layout[T]) wordsOf(v *T) []uint {
	return unsafe.Slice((*uint)(unsafe.Pointer(v)), l.words) //nolint:gosec // LayoutOf has checked the alignment
}
