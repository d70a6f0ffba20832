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
	for i := 0; i < len(r.sections); i++ { // a section may name further ones
		title := titleOf(r.sections[i])
		r.table("## "+title, title, r.sections[i])
		for _, k := range catalog.keysOf(r.sections[i]) {
			if shape, _ := shapeOf(k.typ); k.kind != nil && shape == group {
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
	for _, k := range r.catalog.keysOf(t) {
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
	shape, inner := shapeOf(t)
	switch {
	case shape == single && len(k.oneOf) > 0:
		return "`" + strings.Join(k.oneOf, "`, `") + "`", nil
	case shape == single && k.max != "":
		return formOf(t) + " up to " + k.max, nil
	case shape == single:
		return formOf(t), nil
	case shape != group:
		text, nested := r.describe(k, inner)
		if shape == list {
			text = "list of " + text
		} else if shape == named {
			text = "NAME: " + text
		}
		return text, nested
	case titleOf(t) == "":
		return "keys", t
	}
	if !slices.Contains(r.sections, t) {
		r.sections = append(r.sections, t)
	}
	return link(strings.ToLower(titleOf(t)), titleOf(t)), nil
}
