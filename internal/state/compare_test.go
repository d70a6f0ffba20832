package state

import "testing"

func TestValuesThatHoldMapsHaveOneOrder(t *testing.T) {
	type nested = map[string]map[int]bool
	codec, err := NewCodec[nested]()
	if err != nil {
		t.Fatal(err)
	}
	a := nested{"x": {1: true, 2: false, 3: true}, "y": {1: false}, "z": {1: true}}
	b := nested{"x": {1: true, 2: false, 3: true}, "y": {1: true}, "z": {1: false}}
	first := codec.Compare(a, b)
	for range 100 {
		if same, ab, ba := codec.Compare(a, a), codec.Compare(a, b), codec.Compare(b, a); same != 0 || ab == 0 || ab != first || ba != -first {
			t.Fatalf("got %d for equal values, and %d and %d for a pair that first gave %d", same, ab, ba, first)
		}
	}
}
