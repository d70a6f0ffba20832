package settings

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/sluice/sluice/internal/plan/spelling"
)

// Read fills a struct from a file as far as it can, and goes on after a fault so that one run reports
// them all. It says whether the file was YAML at all.
func Read[T any](path string, into *T, catalog Catalog, lookupEnv func(string) (string, bool)) (*Faults, bool) {
	f := &Faults{path: path, lookupEnv: lookupEnv, places: map[any]*place{}}
	root := parse(f, func(key string) string { return adviceOf(reflect.ValueOf(into).Elem(), Twice+key) })
	if root == nil {
		return f, false
	}
	b := binder{newTree(root, f), catalog}
	b.bind(key{}, &place{key: "the job", at: top}, root, reflect.ValueOf(into).Elem())
	return f, b.visits <= maxVisits
}

// A binder stands in for the YAML library's own decoder, which would stop at the first fault and keep
// no positions for the faults that are found later.
type binder struct {
	*tree
	catalog Catalog
}

func (b binder) bind(k key, p *place, node ast.Node, into reflect.Value) {
	b.places[into.Addr().Interface()] = p
	before := len(b.found)
	node = b.resolve(node)
	if len(b.found) > before || b.visits > maxVisits || p.depth() > maxNesting {
		if len(b.found) == before {
			b.add(p.at, "the file nests more than %d levels deep, or an anchor contains itself", maxNesting)
		}
		p.markBroken()
		return
	}
	switch shape, inner := shapeOf(into.Type()); shape {
	case single:
		b.bindSingle(k, p, node, into)
	case optional:
		value := reflect.New(inner)
		b.bind(k, p, node, value.Elem())
		if p.given {
			into.Set(value)
		}
	case list:
		b.bindList(k, p, node, into)
	case named:
		b.bindNamed(k, p, node, into)
	default:
		b.bindGroup(p, node, into)
	}
}

func (p *place) depth() (n int) {
	for ; p.parent != nil; p = p.parent {
		n++
	}
	return n
}

func (b binder) bindSingle(k key, p *place, node ast.Node, into reflect.Value) {
	var text string
	switch node := node.(type) {
	case nil:
	case *ast.LiteralNode:
		text = strings.TrimSpace(node.Value.Value)
		p.span = span{position{node.Start.Position.Line + 1, 1}, text}
	case ast.ScalarNode:
		// The text as it was typed, so that a group called 007 or no keeps its name.
		text, p.at = node.GetToken().Value, positionOf(node.GetToken())
		p.span = span{p.at, text}
	default:
		b.addAt(p, "%s takes a single value; put quotes around it if it holds brackets, braces or a colon", p.key)
	}
	b.visits += len(text) / bytesPerVisit
	expanded, err := expand(text, b.lookupEnv)
	p.given, p.value = expanded != "", expanded
	if err != nil {
		b.addAt(p, "%v", err)
	} else if value := cmp.Or(expanded, k.fallback); value != "" {
		if err := k.set(into, value); err != nil {
			b.addAt(p, "%s is %s; %s", p.key, shorten(text), Discreetly(err.Error(), text, expanded))
		} else if shown, ok := into.Addr().Interface().(Shown); ok && p.given {
			shown.ShowAs(text)
		}
	}
}

func shorten(text string) string {
	if runes := []rune(text); len(runes) > 80 {
		text = string(runes[:80]) + "…"
	}
	return fmt.Sprintf("%q", text)
}

// bindList leaves out the items that are empty. Places are kept by address, so the list is made only once.
func (b binder) bindList(k key, p *place, node ast.Node, into reflect.Value) {
	nodes, filled := items(node), 0
	into.Set(reflect.MakeSlice(into.Type(), len(nodes), len(nodes)))
	k.fallback = ""
	for _, node := range nodes {
		item := &place{key: p.key, at: positionOf(node.GetToken()), parent: p}
		if mapping, ok := node.(*ast.MappingNode); ok && len(mapping.Values) > 0 {
			item.at = positionOf(mapping.Values[0].Key.GetToken())
		}
		b.bind(k, item, node, into.Index(filled))
		if item.given || item.broken {
			filled++
		}
	}
	into.SetLen(filled)
	_, isList := node.(*ast.SequenceNode)
	p.given = filled > 0 || isList && !k.is("required")
}

func (b binder) bindNamed(k key, p *place, node ast.Node, into reflect.Value) {
	entries := b.mapping(p, node)
	p.given, k.fallback = len(entries) > 0, ""
	isMap := into.Kind() == reflect.Map
	if isMap {
		into.Set(reflect.MakeMap(into.Type()))
	} else {
		into.Set(reflect.MakeSlice(into.Type(), len(entries), len(entries)))
	}
	for i, e := range entries {
		line := &place{key: e.key, at: e.at, parent: p}
		if isMap {
			value := reflect.New(into.Type().Elem()).Elem()
			b.bind(k, line, e.value, value)
			into.SetMapIndex(reflect.ValueOf(e.key), value)
			continue
		}
		into.Index(i).Field(0).SetString(e.key)
		if word := e.value.GetToken(); word.Type == token.NullType && word.Value == "null" {
			e.value = ast.String(word)
		}
		b.bind(k, line, e.value, into.Index(i).Field(1))
		if !line.given && !line.broken {
			b.addAt(line, "%s needs a value, even if that is null", e.key)
		}
	}
}

func (b binder) mapping(p *place, node ast.Node) []entry {
	mapping, ok := node.(*ast.MappingNode)
	if !ok {
		if node != nil {
			b.addAt(p, "%s takes lines of the form key: value, with a space after the colon", p.key)
		}
		return nil
	}
	before := len(b.found)
	entries := b.entries(mapping, 0)
	if len(b.found) > before {
		p.markBroken()
	}
	return entries
}

func (b binder) bindGroup(p *place, node ast.Node, into reflect.Value) {
	if _, isList := node.(*ast.SequenceNode); isList && adviceOf(into, Several) != "" {
		b.addAt(p, "%s is a list; %s", p.key, adviceOf(into, Several))
		node = nil
	}
	keys, entries := b.catalog.keysOf(into.Type()), b.mapping(p, node)
	p.given = true
	unreadable := p.broken
	// meant holds the keys that are there, if misspelt.
	var meant []string
	unknown := false
	for _, e := range entries {
		if names := namesOf(keys, ""); !slices.Contains(names, e.key) {
			advice := adviceOf(into, e.key)
			b.addAt(&place{at: e.at, parent: p}, "%s has no key %s; %s", p.key, shorten(e.key), cmp.Or(advice, spelling.Suggest(e.key, "its keys", names)))
			unreadable = unreadable || advice != ""
			meant, unknown = append(meant, spelling.Nearest(e.key, names)), true
		}
	}
	chosen := 0
	for _, k := range keys {
		field := b.bindKey(k, p, entries, into.FieldByIndex(k.index))
		switch {
		case k.is("alternative") && (field.given || field.broken):
			chosen++
		case k.is("required") && !field.given && !field.broken:
			field.markBroken()
			if !unreadable && !slices.Contains(meant, k.name) {
				b.add(field.at, "%s needs a value for %s", p.key, k.name)
			}
		}
	}
	if alternatives := namesOf(keys, "alternative"); len(alternatives) > 0 && !unreadable && (chosen > 1 || chosen == 0 && !unknown) {
		message := fmt.Sprintf("%s takes exactly one of %s", p.key, strings.Join(alternatives, ", "))
		if advice := adviceOf(into, Several); chosen > 1 && advice != "" {
			message += "; " + advice
		}
		b.addAt(p, "%s", message)
	}
}

func (b binder) bindKey(k key, parent *place, entries []entry, into reflect.Value) *place {
	p := &place{key: k.name, at: parent.at, parent: parent}
	i := slices.IndexFunc(entries, func(e entry) bool { return e.key == k.name })
	shape, _ := shapeOf(k.typ)
	switch {
	case i >= 0 && k.kind != nil:
		settings, user := k.kind.New()
		p.at = entries[i].at
		b.bind(k, p, entries[i].value, reflect.ValueOf(settings).Elem())
		if !p.given && !p.broken {
			b.addAt(p, "%s needs a value", k.name)
		}
		b.places[user] = p
		into.Field(0).SetString(k.name)
		into.Field(1).Set(reflect.ValueOf(user))
	case i >= 0:
		p.at = entries[i].at
		b.bind(k, p, entries[i].value, into)
	case k.kind != nil:
	case shape == single, shape == group && !k.is("required"):
		b.bind(k, p, nil, into) // for the defaults
		p.given = false
	default:
		b.places[into.Addr().Interface()] = p
	}
	return p
}
