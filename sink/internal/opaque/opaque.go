// Package opaque lets sinks pass values to each other through a user's program, which cannot look inside.
package opaque

// A Box is the underlying type of a public type whose content is not part of the API.
type Box[V any] struct{ content V }

// Wrap makes a value of such a type.
func Wrap[B ~struct{ content V }, V any](content V) B { return B{content} }

// Unwrap returns what was wrapped.
func Unwrap[B ~struct{ content V }, V any](box B) V { return Box[V](box).content }

// UnwrapAll unwraps each of the boxes.
func UnwrapAll[B ~struct{ content V }, V any](boxes []B) []V {
	contents := make([]V, len(boxes))
	for i, box := range boxes {
		contents[i] = Unwrap(box)
	}
	return contents
}
