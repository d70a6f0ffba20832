package state

import (
	"reflect"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func readAs[Is, Was any](t *testing.T, old Was) (value Is, aligned bool) {
	was, err := NewCodec[Was]()
	testkit.Must(t, err)
	is, err := NewCodec[Is]()
	testkit.Must(t, err)
	layouts, aligned := Align(Change{`"a {b" value ` + was.Schema(), `"a {b" value ` + is.Schema()})
	if aligned {
		var w Writer
		was.Write(&w, &old)
		r := Reader{Data: w.Data, Layouts: layouts}
		is.Read(&r, &value)
		if r.Err != nil || r.More() {
			t.Errorf("got %v, with %d bytes left", r.Err, len(r.Data))
		}
	}
	return value, aligned
}

func TestAddedFieldsAreZeroAtAnyDepth(t *testing.T) {
	type (
		item     struct{ N int }
		wideItem struct {
			Name string
			N    int
		}
		tree struct {
			Items    map[string][]item
			Children []*tree
		}
		wideTree struct {
			Children []*wideTree
			Size     float64
			Items    map[string][]wideItem
		}
	)
	got, aligned := readAs[wideTree](t, tree{map[string][]item{"a": {{1}, {2}}}, []*tree{{Items: map[string][]item{"b": {{3}}}}}})
	want := wideTree{Items: map[string][]wideItem{"a": {{N: 1}, {N: 2}}}, Children: []*wideTree{{Items: map[string][]wideItem{"b": {{N: 3}}}}}}
	if !aligned || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, aligned)
	}
}

func TestOtherChangesDoNotAlign(t *testing.T) {
	for _, change := range []Change{
		{"{A int; B int}", "{A int}"}, {"{A int}", "{B int}"}, {"{A int}", "{A int64}"}, {"{A int}", "*{A int}"}, {"{A []int}", "{A []{B int}}"},
		{"tumbling 1s, {A int}", "tumbling 2s, {A int}"}, {`sum, "{a: 1}"`, `sum, "{a: 1; b: 2}"`}, {"several (sum int)", "several (sum int; sum int)"},
		{"{L {A int}; R {A int; B int}}", "{L {A int; B int}; R {A int; B int}}"},
	} {
		if _, aligned := Align(change); aligned {
			t.Errorf("%v aligns", change)
		}
	}
	if layouts, aligned := Align(Change{"{A {}; B int}", "{A {}; B int}"}); !aligned || layouts != nil {
		t.Errorf("got %v, %v for no change", layouts, aligned)
	}
}
