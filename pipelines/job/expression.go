package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	exprfile "github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
)

const maxExpressionSize = 4096

// An expression is compiled once and evaluated from any goroutine.
type expression struct {
	text    string
	program *vm.Program
	// field is set if the expression is just a field's name, which needs no machine.
	field string
}

var machines = sync.Pool{New: func() any { return new(vm.VM) }}

// expression compiles the text of a setting, and notes the message's fields that it uses.
func (b *builder) expression(s setting, text string) expression {
	e := expression{text: strings.TrimSpace(text)}
	if e.text == "" || len(text) > maxExpressionSize {
		b.add(s.at, "%s needs an expression of at most %d bytes", s.key, maxExpressionSize)
		return e
	}
	var err error
	if e.program, err = expr.Compile(e.text); err != nil {
		b.add(s.at, "%s: cannot read the expression %q: %s", s.key, e.text, reasonOf(err))
		return e
	}
	root := e.program.Node()
	if name, ok := root.(*ast.IdentifierNode); ok && name.Value != "$env" {
		e.field = name.Value
	}
	if b.used != nil {
		ast.Walk(&root, b.used)
		if b.used.opaque && (b.used.all || len(b.used.names) > 0) {
			b.add(s.at, "%s names a field, but a source with format: bytes has none; use format: json, or put quotes around fixed text", s.key)
			b.used.all, b.used.names = false, nil
		}
	}
	return e
}

// Visit implements [ast.Visitor].
func (u *usedFields) Visit(node *ast.Node) {
	if local, ok := (*node).(*ast.VariableDeclaratorNode); ok {
		u.locals = append(u.locals, local.Name)
	}
	name, ok := (*node).(*ast.IdentifierNode)
	switch {
	case !ok:
	case name.Value == "$env":
		u.all = true
	case !slices.Contains(u.names, name.Value):
		u.names = append(u.names, name.Value)
	}
}

func (e *expression) evaluate(r record) (any, error) {
	if e.field != "" {
		return r.fields[e.field], nil
	}
	machine := machines.Get().(*vm.VM)
	defer machines.Put(machine)
	value, err := machine.Run(e.program, r.fields)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", e.text, reasonOf(err))
	}
	return value, nil
}

// reasonOf drops the library's drawing of the source, which takes several lines.
func reasonOf(err error) string {
	if located, ok := errors.AsType[*exprfile.Error](err); ok {
		return located.Message
	}
	return err.Error()
}
