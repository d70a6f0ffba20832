package expression

import (
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/record"
)

// An Input is a field, a part of the metadata, or with no name all of either.
type Input struct {
	Name     string
	Metadata bool
	// slot is its name in the compiled program, which no function or local variable can have.
	slot string
}

func newInput(name string, metadata bool) Input {
	if metadata {
		return Input{name, true, "@" + name}
	}
	return Input{name, false, "." + name}
}

var noMetadata codec.Metadata

func (in *Input) read(r record.Record) any {
	switch {
	case !in.Metadata && in.Name != "":
		return r.Get(in.Name)
	case !in.Metadata:
		return r.Object()
	case r.Metadata == nil:
		r.Metadata = &noMetadata
	}
	if in.Name == "" {
		return record.MetadataObject(r.Metadata)
	}
	return record.MetadataFields[in.Name](r.Metadata)
}

func leafOf(node ast.Node, inputs []Input) string {
	switch node := node.(type) {
	case *ast.ChainNode:
		return leafOf(node.Node, inputs)
	case *ast.IdentifierNode:
		if i := slices.IndexFunc(inputs, func(in Input) bool { return in.slot == node.Value }); i >= 0 {
			return inputs[i].Name
		}
	case *ast.CallNode:
		if callee, ok := node.Callee.(*ast.IdentifierNode); ok && callee.Value == functionPrefix+"." && leafOf(node.Arguments[0], inputs) != "" {
			if name, ok := node.Arguments[1].(*ast.StringNode); ok {
				return name.Value
			}
		}
	}
	return ""
}
