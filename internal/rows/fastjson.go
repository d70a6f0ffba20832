package rows

import (
	"fmt"
	"regexp"
	"strings"
)

// Java's fastjson leaves the quotes off keys that are numbers, and writes an object that it meets
// a second time as {"$ref": PATH}. This file reads both as it does.
const refKey = "$ref"

// maxExpanded bounds the bytes of a message once each reference counts as what it stands for.
const maxExpanded = 64 << 20

// strict returns the text with quotes around every key.
func (s *scanner) strict() string {
	var text strings.Builder
	from := 0
	for _, at := range s.bareKeys {
		text.WriteString(s.text[from:at] + `"`)
		from = at
	}
	return text.String() + s.text[from:]
}

// Ref gives the path of a reference, such as $.items[0]. Those of JSON Schema and MongoDB have other forms, and are plain data.
// One that is still in a value stands for an object that contains it.
func (v Value) Ref() (string, bool) {
	if fields := v.Fields(); len(fields) == 1 && fields[0].Name == refKey {
		target := fields[0].Value.Text()
		return target, target == "$" || target == ".." || target == "@" || strings.HasPrefix(target, "$.") || strings.HasPrefix(target, "$[")
	}
	return "", false
}

// A resolver changes a value in place, so it is only for one that has just been parsed.
type resolver struct {
	root Value
	done map[*Value]extent
	// open counts the lists and objects that hold the value at hand. A reference to one stays, or the value would hold itself.
	open    map[*Value]int
	changed bool
}

// An extent is roughly the bytes of a value, and the levels that it nests.
type extent struct{ bytes, levels int }

func resolveRefs(root Value) (_ Value, changed bool, err error) {
	r := resolver{root: root, done: map[*Value]extent{}, open: map[*Value]int{}}
	_, err = r.walk(&r.root, 0)
	return r.root, r.changed, err
}

var errDeepRefs = fmt.Errorf("with its references, the message nests more than %d levels deep", maxDepth)

func (r *resolver) walk(v *Value, depth int) (e extent, err error) {
	switch e, known := r.done[v]; {
	case known:
		return e, nil
	case v.kind < List && v.ptr != nil: // It is text, or a wide decimal.
		return extent{bytes: valueBytes + len(v.chars())}, nil
	case v.kind < List:
		return extent{bytes: valueBytes}, nil
	case depth > maxDepth:
		return e, errDeepRefs
	}
	r.open[v]++
	if target, ok := v.Ref(); ok {
		e, err = r.replace(v, target, depth)
	} else {
		e, err = r.walkInside(*v, depth)
	}
	r.open[v]--
	r.done[v] = e
	return e, err
}

// valueBytes is what each value counts as, apart from its text.
const valueBytes = 8

func (r *resolver) walkInside(v Value, depth int) (extent, error) {
	e := extent{valueBytes, 1}
	for _, field := range v.Fields() {
		e.bytes += len(field.Name)
	}
	for i := range int(v.n) {
		inner, err := r.walk(v.place(i), depth+1)
		e = extent{e.bytes + inner.bytes, max(e.levels, inner.levels+1)}
		switch {
		case err != nil:
			return e, err
		case e.levels > maxDepth:
			return e, errDeepRefs
		case e.bytes > maxExpanded:
			return e, fmt.Errorf("with its references, the message has more than %d MiB", maxExpanded>>20)
		}
	}
	return e, nil
}

func (v Value) place(i int) *Value {
	if v.kind == List {
		return &v.Items()[i]
	}
	return &v.Fields()[i].Value
}

var (
	refStep = regexp.MustCompile(`^(?:\.((?:\\.|[^.\[\\])+)|\[(\d+)\]|\['((?:\\.|[^'\\])*)'\])`)
	escaped = regexp.MustCompile(`\\(.)`)
)

func (r *resolver) replace(v *Value, target string, depth int) (extent, error) {
	stays := extent{valueBytes + len(target), 1}
	rest, absolute := strings.CutPrefix(target, "$")
	if !absolute {
		return stays, nil
	}
	at := &r.root
	for rest != "" {
		step := refStep.FindStringSubmatch(rest)
		i := -1
		if step != nil {
			i, rest = at.index(escaped.ReplaceAllString(step[1]+step[2]+step[3], "$1")), rest[len(step[0]):]
		}
		if i < 0 {
			return stays, fmt.Errorf("the reference %.80q leads to nothing in the message", target)
		}
		outer := at
		r.open[outer]++
		defer func() { r.open[outer]-- }()
		at = at.place(i)
	}
	if r.open[at] > 0 {
		return stays, nil
	}
	e, err := r.walk(at, depth+1)
	*v, r.changed = *at, true
	return e, err
}
