package settings

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Reference describes every key that T takes, in Markdown.
func Reference[T any](catalog Catalog) string {
	r := &reference{catalog: catalog, sections: []reflect.Type{reflect.TypeFor[T]()}}
	for written := 0; written < len(r.sections); { // a section may name further ones
		section := r.sections[written]
		written++
		title := titleOf(section)
		r.table("## "+title, title, section)
		for _, k := range catalog.keysOf(section) {
			if shape, _ := shapeOf(k.typ); k.kind != nil && !k.isBorrowed() && shape == group {
				r.table("### "+kindTitle(title, k), title, k.typ)
			}
		}
	}
	return r.String()
}

type reference struct {
	strings.Builder
	catalog  Catalog
	sections []reflect.Type
}

func kindTitle(section string, k key) string { return fmt.Sprintf("%s `%s`", section, k.name) }

func link(text, title string) string {
	return fmt.Sprintf("[%s](#%s)", text, strings.NewReplacer(" ", "-", "`", "").Replace(strings.ToLower(title)))
}

func (r *reference) table(heading, section string, t reflect.Type) {
	fmt.Fprintf(r, "\n%s\n\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n", heading)
	r.rows("", section, t)
}

func (r *reference) rows(prefix, section string, t reflect.Type) {
	keys := r.catalog.keysOf(t)
	if i := slices.IndexFunc(keys, key.isBorrowed); i >= 0 {
		lender, _ := r.describe(key{}, t.Field(keys[i].index[0]).Type)
		fmt.Fprintf(r, "| KIND | keys | required | Any one %s |\n", lender)
	}
	for _, k := range slices.DeleteFunc(keys, key.isBorrowed) {
		value, nested := r.describe(k, k.typ)
		if k.kind != nil && nested != nil {
			value, nested = link("keys", kindTitle(section, k)), nil
		}
		cells := []string{"`" + prefix + k.name + "`", value, k.describeDefault(), k.doc}
		for i := range cells {
			cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
		}
		fmt.Fprintf(r, "| %s |\n", strings.Join(cells, " | "))
		if nested != nil {
			r.rows(prefix+k.name+".", section, nested)
		}
	}
}

// isBorrowed says that a kind comes with an embedded section, where it is described.
func (k key) isBorrowed() bool { return k.kind != nil && len(k.index) > 1 }

func (k key) describeDefault() string {
	switch {
	case k.is("required"):
		return "required"
	case k.is("alternative"):
		return "choose one"
	case k.fallback != "":
		return "`" + k.fallback + "`"
	}
	return cmp.Or(k.unset, "none")
}

// describe also returns the struct whose keys follow in the same table, if there is one.
func (r *reference) describe(k key, t reflect.Type) (string, reflect.Type) {
	form, inner := shapeOf(t)
	switch {
	case form == single && len(k.oneOf) > 0:
		return "`" + strings.Join(k.oneOf, "`, `") + "`", nil
	case form == single && k.max != "":
		return formOf(t) + " up to " + k.max, nil
	case form == single:
		return formOf(t), nil
	case form != group:
		text, nested := r.describe(k, inner)
		return map[shape]string{list: "list of ", named: "NAME: "}[form] + text, nested
	case titleOf(t) == "":
		return "keys", t
	}
	if !slices.Contains(r.sections, t) {
		r.sections = append(r.sections, t)
	}
	return link(strings.ToLower(titleOf(t)), titleOf(t)), nil
}
