package settings

import (
	"slices"

	"github.com/goccy/go-yaml/ast"
)

// maxVisits bounds the work that aliases can multiply. A long value counts as several.
const (
	maxVisits     = 50_000
	bytesPerVisit = 8
)

// A tree reads a YAML document through its anchors, aliases and merge keys.
type tree struct {
	*Faults
	anchors []*ast.AnchorNode
	visits  int
}

func newTree(root ast.Node, f *Faults) *tree {
	t := &tree{Faults: f}
	for _, node := range ast.Filter(ast.AnchorType, root) {
		t.anchors = append(t.anchors, node.(*ast.AnchorNode))
	}
	return t
}

// resolve returns the node that a node stands for, or nil for null and after a fault.
func (t *tree) resolve(node ast.Node) ast.Node {
	t.visits++
	if t.visits > maxVisits {
		t.add(top, "the file's aliases expand to more than %d values or %d KB", maxVisits, maxVisits*bytesPerVisit/1000)
		return nil
	}
	switch node := node.(type) {
	case *ast.NullNode:
		return nil
	case *ast.AnchorNode:
		return t.resolve(node.Value)
	case *ast.AliasNode:
		name := node.Value.GetToken().Value
		for _, anchor := range slices.Backward(t.anchors) {
			if anchor.Name.GetToken().Value == name && anchor.Start.Position.Offset < node.Start.Position.Offset {
				return t.resolve(anchor.Value)
			}
		}
		t.add(positionOf(node.Start), "no anchor &%s comes before this alias; put quotes around a value that begins with *", name)
		return nil
	case *ast.TagNode:
		if node.Start.Value == "!!str" {
			return t.resolve(node.Value)
		}
		t.add(positionOf(node.Start), "YAML reads %s as a tag; put quotes around a value that begins with !", node.Start.Value)
		return nil
	}
	return node
}

type entry struct {
	key   string
	at    position
	value ast.Node
}

// entries returns a mapping's entries in order. Its own override those that it merges in.
func (t *tree) entries(mapping *ast.MappingNode, depth int) []entry {
	var own, merged []entry
	for _, pair := range mapping.Values {
		t.visits++
		at := positionOf(pair.Key.GetToken())
		if !pair.Key.IsMergeKey() {
			own = append(own, entry{pair.Key.GetToken().Value, at, pair.Value})
			continue
		}
		for _, item := range items(t.resolve(pair.Value)) {
			if other, ok := t.resolve(item).(*ast.MappingNode); ok && depth < maxNesting {
				merged = append(merged, t.entries(other, depth+1)...)
			} else {
				t.add(at, "<< takes a mapping that does not contain itself")
			}
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(own, merged...), func(e entry) bool {
		repeated := seen[e.key]
		seen[e.key] = true
		return repeated
	})
}

// items lets a single value stand where a list is allowed.
func items(node ast.Node) []ast.Node {
	switch node := node.(type) {
	case nil:
		return nil
	case *ast.SequenceNode:
		return node.Values
	}
	return []ast.Node{node}
}
