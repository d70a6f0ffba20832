package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/plan/spelling"
	"github.com/sluice/sluice/internal/rows"
)

// Field gives a field of the rows, or one inside it.
func (in Relation) Field(path ...string) (Expr, error) {
	if in.onField != nil {
		if err := in.onField(path); err != nil {
			return Expr{}, err
		}
	}
	t, err := in.typeOf(path[0])
	for i := 1; i < len(path) && err == nil; i++ {
		t, err = memberType(t, path[i])
	}
	if err != nil {
		return Expr{}, err
	}
	slots := in.Schema.Resolve(path)
	if len(slots) == 0 {
		return Constant(rows.Value{}), nil
	}
	last := slots[len(slots)-1]
	if len(path) == 1 {
		return Expr{Type: t, Path: path, slot: &last, Eval: func(r rows.Row) (rows.Value, error) { return r.Values[last], nil }}, nil
	}
	isDecoded := len(slots) == len(path)
	return Expr{Type: t, Path: path, Eval: func(r rows.Row) (v rows.Value, err error) {
		if v = r.Values[last]; isDecoded && !v.IsMissing() {
			return v, nil
		}
		for i, slot := range slots {
			if v = r.Values[slot]; !v.IsNull() {
				for j := i + 1; j < len(path) && err == nil; j++ {
					v, err = member(v, rows.OfText(path[j]))
				}
				return v, err
			}
		}
		return rows.Value{}, nil
	}}, nil
}

func (in Relation) typeOf(name string) (rows.Type, error) {
	known, open := in.Schema.Known()
	names := rows.Names(known)
	switch i := slices.Index(names, name); {
	case i >= 0:
		return known[i].Type, nil
	case open:
		return rows.Type{}, misspelt(name, in.Schema.Declared())
	case in.Schema.Form == rows.Opaque:
		return rows.Type{}, fmt.Errorf("%s would name a field, but a source with format: bytes has none; use format: json, or put quotes around fixed text", name)
	case in.Schema.Form == rows.Textual && len(names) == 0:
		return rows.Type{}, fmt.Errorf("%s would name a field, but a source with format: text has only $body; make fields of it in a set or map step", name)
	}
	return rows.Type{}, fmt.Errorf("the records have no field %q here; %s", name, spelling.Suggest(name, "their fields", names))
}

// misspelt lets a field that is not declared pass, unless its name is nearly that of one which is.
func misspelt(name string, declared []rows.Column) error {
	if nearest := spelling.Nearest(name, rows.Names(declared)); nearest != "" && nearest != name {
		return fmt.Errorf("%q is not declared; did you mean %s? If not, add it to columns", name, nearest)
	}
	return nil
}

func memberType(owner rows.Type, name string) (rows.Type, error) {
	if !KindsOf(rows.Object).Admits(owner) {
		return owner, fmt.Errorf("a value of type %s has no member %s", owner, name)
	} else if slices.Contains(rows.Names(owner.Columns), name) {
		return owner.Member(name), nil
	}
	return owner.Member(name), misspelt(name, owner.Columns)
}

// Member gives a field of an object, or an item of a list.
func Member(owner, key Expr) (_ Expr, err error) {
	t := owner.Type.ItemType()
	if key.constant != nil && key.Type.Kind == rows.Text {
		t, err = memberType(owner.Type, key.constant.Text())
	} else if !KindsOf(rows.List, rows.Object).Admits(owner.Type) {
		err = fmt.Errorf("a value of type %s has no members or items", owner.Type)
	}
	return Apply(t, owner, key, member), err
}

// member gives null for whatever is not there.
func member(owner, key rows.Value) (rows.Value, error) {
	switch {
	case owner.IsNull() || key.IsNull():
		return rows.Value{}, nil
	case owner.Kind() == rows.Object:
		v := owner.Get(key.String())
		if target, isRef := owner.Ref(); isRef && v.IsMissing() {
			return v, fmt.Errorf("the value is a reference to %.40q, which contains it; read %s from there", target, key)
		}
		return v, nil
	case owner.Kind() == rows.Text:
		return owner, fmt.Errorf("%s has no member %s; if it holds JSON, read it with fromJSON()", owner.Describe(), key)
	}
	i, whole := key.AsInt()
	if owner.Kind() != rows.List || !whole {
		return owner, fmt.Errorf("%s has no member %s", owner.Describe(), key)
	}
	if n := int64(len(owner.Items())); i >= -n && i < n {
		return owner.Items()[(i+n)%n], nil
	}
	return rows.Value{}, nil
}

// Whole gives each row as an object.
func (in Relation) Whole() (Expr, error) {
	if in.Schema.Form == rows.Opaque {
		_, err := in.typeOf("$env")
		return Expr{}, err
	}
	in.Schema.KeepBody()
	return Expr{Type: in.objectType(), Eval: func(r rows.Row) (rows.Value, error) { return r.Object(), nil }}, nil
}

func (in Relation) objectType() rows.Type {
	t := rows.TypeOf(rows.Object)
	if in.plan.Typed {
		t.Columns, _ = in.Schema.Known()
	}
	return t
}

// Body gives the text or the bytes of each row's message.
func (in Relation) Body() (Expr, error) {
	kind, has := map[rows.Form]rows.Kind{rows.Textual: rows.Text, rows.Opaque: rows.Bytes}[in.Schema.Form]
	if !has {
		return Expr{}, errors.New("$body needs a source with format: text or bytes, and no map or aggregate since; $env is the whole record")
	}
	slot := in.Schema.KeepBody()
	return Expr{Type: rows.TypeOf(kind), Eval: func(r rows.Row) (rows.Value, error) { return r.Values[slot], nil }}, nil
}

var noMetadata codec.Metadata

// Metadata gives one part of that of each row's message, or with no name all of it.
func (in Relation) Metadata(name string) (Expr, error) {
	part, known := rows.MetadataFields[name]
	switch {
	case name == "":
		part = rows.MetadataField{Type: rows.TypeOf(rows.Object), Get: rows.MetadataObject}
	case !known:
		return Expr{}, fmt.Errorf("$meta has no %s; %s", name, spelling.Suggest(name, "its parts", slices.Sorted(maps.Keys(rows.MetadataFields))))
	}
	if in.origins == nil {
		return Expr{}, errors.New("these records come from no single message, so they have no $meta; make it a field in an earlier step")
	}
	in.KeepMetadata()
	return Expr{Type: part.Type, Eval: func(r rows.Row) (rows.Value, error) {
		if r.Metadata == nil {
			return part.Get(&noMetadata), nil
		}
		return part.Get(r.Metadata), nil
	}}, nil
}
