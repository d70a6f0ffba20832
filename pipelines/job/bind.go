package job

import (
	"reflect"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// A binder fills the spec types from a document. The YAML library's own decoder would stop at the
// first fault, and keep no positions for the faults that are found later.
type binder struct {
	*tree
	lookupEnv func(string) (string, bool)
}

func bind(root ast.Node, spec *jobSpec, f *faults, lookupEnv func(string) (string, bool)) {
	b := binder{newTree(root, f), lookupEnv}
	b.bind(entry{"the job", position{1, 1}, root}, reflect.ValueOf(spec).Elem())
}

func (b binder) bind(e entry, into reflect.Value) {
	node := b.resolve(e.value)
	switch target := into.Addr().Interface().(type) {
	case *setting:
		*target = b.scalar(e, node)
		return
	case *namedSettings:
		for _, named := range b.mapping(e, node) {
			*target = append(*target, b.scalar(named, b.resolve(named.value)))
		}
		if len(*target) == 0 {
			b.add(e.at, "%s needs at least one line of the form name: expression", e.key)
		}
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		b.bind(entry{e.key, e.at, node}, into.Elem())
	case reflect.Slice:
		for _, item := range items(node) {
			into.Set(reflect.Append(into, reflect.Zero(into.Type().Elem())))
			b.bind(entry{"an item of " + e.key, positionOf(item.GetToken()), item}, into.Index(into.Len()-1))
		}
	default:
		if _, ok := node.(*ast.MappingNode); ok || node == nil {
			b.bindStruct(e, b.mapping(e, node), into)
		} else {
			b.mapping(e, node)
		}
	}
}

func (b binder) scalar(e entry, node ast.Node) setting {
	s := setting{key: e.key, at: e.at}
	switch node := node.(type) {
	case nil:
	case *ast.LiteralNode:
		s.value = strings.TrimSpace(node.Value.Value)
	case ast.ScalarNode:
		// The text as it was typed, so that a group called 007 or no keeps its name.
		s.value, s.at = node.GetToken().Value, positionOf(node.GetToken())
	default:
		b.add(e.at, "%s takes a single value; put quotes around it if it holds brackets, braces or a colon", e.key)
	}
	var err error
	if s.value, err = expand(s.value, b.lookupEnv); err != nil {
		b.add(s.at, "%v", err)
	}
	return s
}

func (b binder) mapping(e entry, node ast.Node) []entry {
	mapping, ok := node.(*ast.MappingNode)
	if ok {
		return b.entries(mapping, 0)
	}
	if node != nil {
		b.add(e.at, "%s takes lines of the form key: value, with a space after the colon", e.key)
	}
	return nil
}

func (b binder) bindStruct(parent entry, entries []entry, into reflect.Value) {
	var keys, rules, alternatives []string
	fields := slices.DeleteFunc(reflect.VisibleFields(into.Type()), func(f reflect.StructField) bool { return f.Anonymous })
	for _, field := range fields {
		key, rule, _ := strings.Cut(field.Tag.Get("key"), ",")
		if keys, rules = append(keys, key), append(rules, rule); rule == "alternative" {
			alternatives = append(alternatives, key)
		}
	}
	faultsBefore, chosen := len(b.found), 0
	for _, e := range entries {
		i := slices.Index(keys, e.key)
		if i < 0 {
			b.add(e.at, "%s has no key %q; its keys are %s", parent.key, e.key, strings.Join(keys, ", "))
			continue
		}
		if b.bind(e, into.FieldByIndex(fields[i].Index)); rules[i] == "alternative" {
			chosen++
		}
	}
	if len(b.found) > faultsBefore {
		return // what seems to be missing is most likely the key that was misspelt
	}
	for i, key := range keys {
		value := into.FieldByIndex(fields[i].Index)
		if s, isSetting := value.Interface().(setting); rules[i] == "required" && (value.IsZero() || isSetting && s.value == "") {
			b.add(parent.at, "%s needs a value for %s", parent.key, key)
		}
	}
	if len(alternatives) > 0 && chosen != 1 {
		b.add(parent.at, "%s takes exactly one of %s", parent.key, strings.Join(alternatives, ", "))
	}
}
