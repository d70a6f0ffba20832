package avro

import (
	"cmp"
	"slices"
	"strings"

	hamba "github.com/hamba/avro/v2"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/scalar"
)

type branch struct {
	node
	avroType hamba.Type
	// name is short unless another branch has the same.
	name, fullName string
}

func (b *branch) isObject() bool { return b.avroType == hamba.Record || b.avroType == hamba.Map }

type union struct {
	branches []branch
	// only is the place of the one branch that is not null, or -1 if there are several.
	only int
	// labelled says that objects stand under the names of their branches, which their fields alone may not tell.
	labelled bool
}

func (p planner) union(schema *hamba.UnionSchema) node {
	u, n := &union{only: -1}, node{}
	var others []int
	objects, names := 0, map[string]int{}
	for i, s := range schema.Types() {
		if ref, ok := s.(*hamba.RefSchema); ok {
			s = ref.Schema()
		}
		b := branch{p.node(s), s.Type(), string(s.Type()), string(s.Type())}
		if named, ok := s.(hamba.NamedSchema); ok {
			b.name, b.fullName = named.Name(), named.FullName()
		}
		if b.isObject() {
			objects++
		}
		if b.nullable {
			n.nullable = true
		} else {
			others = append(others, i)
		}
		u.branches = append(u.branches, b)
		names[b.name]++
	}
	for i, b := range u.branches {
		if names[b.name] > 1 {
			u.branches[i].name = b.fullName
		}
	}
	if len(others) == 1 {
		u.only, n.column = others[0], u.branches[others[0]].column
	}
	u.labelled, n.read, n.put = objects > 1, u.read, u.put
	return n
}

func (u *union) read(in *input) (rows.Value, error) {
	b := &u.branches[in.long()]
	v, err := b.read(in)
	if u.labelled && b.isObject() {
		v = rows.OfObject([]rows.Field{{Name: b.name, Value: v}})
	}
	return v, err
}

func (u *union) put(dst []byte, v rows.Value, depth int) ([]byte, error) {
	switch {
	case u.only >= 0 && !v.IsNull():
		return u.branches[u.only].write(appendLong(dst, u.only), v, depth)
	case u.labelled && v.Kind() == rows.Object:
		return u.putLabelled(dst, v, depth)
	}
	var first error
	for fit := same; fit < unfit; fit++ {
		for i := range u.branches {
			if u.branches[i].fit(v) != fit {
				continue
			}
			out, err := u.branches[i].write(appendLong(dst, i), v, depth)
			if err == nil {
				return out, nil
			}
			first = cmp.Or(first, err)
		}
	}
	return dst, cmp.Or(first, scalar.Misfit(v, "one of "+u.names(func(*branch) bool { return true })))
}

func (u *union) putLabelled(dst []byte, v rows.Value, depth int) ([]byte, error) {
	fields := v.Fields()
	i := slices.IndexFunc(u.branches, func(b branch) bool {
		return len(fields) == 1 && b.isObject() && (fields[0].Name == b.name || fields[0].Name == b.fullName)
	})
	if i < 0 {
		return dst, scalar.Misfit(v, "one whose only field holds the value and names its type, as one of "+u.names((*branch).isObject))
	}
	dst, err := u.branches[i].write(appendLong(dst, i), fields[0].Value, depth)
	if err != nil {
		err = scalar.Within("."+fields[0].Name, err)
	}
	return dst, err
}

func (u *union) names(keep func(*branch) bool) string {
	var names []string
	for _, b := range u.branches {
		if keep(&b) {
			names = append(names, b.name)
		}
	}
	return strings.Join(names, ", ")
}

// A fit is how well a branch suits a value. The best that takes the value is chosen.
type fit int

const (
	same fit = iota
	otherNumber
	throughText
	unfit
)

func (b *branch) fit(v rows.Value) fit {
	kind := b.column.Kind
	if b.isObject() {
		kind = rows.Object // The column of a recursive record is json.
	}
	switch {
	case kind == v.Kind() && b.avroType != hamba.Float:
		return same
	case v.IsNumber() && kind >= rows.Int && kind <= rows.Float:
		return otherNumber
	case v.IsNull() || kind == rows.Null || v.Kind() >= rows.List || kind >= rows.List:
		return unfit
	case v.Kind() == rows.Text || kind == rows.Text:
		return throughText
	}
	return unfit
}
