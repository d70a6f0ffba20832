package rows

import (
	"fmt"
	"regexp"
	"strings"
)

// Java's fastjson leaves the quotes off keys that are numbers, and writes an object that it meets
// a second time as {"$ref": PATH}. This file reads both as it does.
const refKey = "$ref"

// maxExpanded bounds the values of a message once each reference counts as what it stands for.
const maxExpanded = 1 << 22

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
	// sizes holds the number of values in each list or object that is done, and 0 for one under way.
	sizes   map[*Value]int
	changed bool
}

func resolveRefs(root Value) (_ Value, changed bool, err error) {
	r := resolver{root: root, sizes: map[*Value]int{}}
	_, err = r.walk(&r.root, 0)
	return r.root, r.changed, err
}

func (r *resolver) walk(v *Value, depth int) (size int, err error) {
	if size, known := r.sizes[v]; known || v.kind < List {
		return max(size, 1), nil
	}
	if depth > maxDepth {
		return 0, fmt.Errorf("with its references, the message nests more than %d levels deep", maxDepth)
	}
	r.sizes[v], size = 0, 1
	if target, ok := v.Ref(); ok {
		size, err = r.replace(v, target, depth)
	} else {
		for i := 0; i < int(v.n) && err == nil; i++ {
			var inner int
			inner, err = r.walk(v.place(i), depth+1)
			size += inner
		}
	}
	if err == nil && size > maxExpanded {
		err = fmt.Errorf("with its references, the message has more than %d values", maxExpanded)
	}
	r.sizes[v] = size
	return size, err
}

func (v Value) place(i int) *Value {
	if v.kind == List {
		return &v.Items()[i]
	}
	return &v.Fields()[i].Value
}

var (
	refStep = regexp.MustCompile(`^(?:\.((?:\\.|[^.\[\\])+)|\[(\d+)\]|\['((?:\\.|[^'\\])*)'\])`)
	escaped = regexp.MustCompile(`\\+(.)`)
)

func (r *resolver) replace(v *Value, target string, depth int) (int, error) {
	rest, absolute := strings.CutPrefix(target, "$")
	if !absolute {
		return 1, nil
	}
	at := &r.root
	for rest != "" {
		step := refStep.FindStringSubmatch(rest)
		i := -1
		if step != nil {
			i, rest = at.index(escaped.ReplaceAllString(step[1]+step[2]+step[3], "$1")), rest[len(step[0]):]
		}
		if i < 0 {
			return 0, fmt.Errorf("the reference %.80q leads to nothing in the message", target)
		}
		at = at.place(i)
	}
	if size, known := r.sizes[at]; known && size == 0 {
		return 1, nil
	}
	size, err := r.walk(at, depth+1)
	*v, r.changed = *at, true
	return size, err
}
