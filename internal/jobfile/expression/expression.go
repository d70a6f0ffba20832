// Package expression compiles the expressions of job files. The language is expr's, changed so that
// null has rules and integers stay exact.
package expression

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	exprfile "github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/sluice/sluice/internal/jobfile/record"
)

const maxSize = 4096

// An Expression is compiled once and evaluated from any goroutine. The zero value gives null.
type Expression struct {
	// text is for messages, and meaning is the same however the expression is spaced.
	text, meaning string
	program       *vm.Program
	inputs        []Input
	// bare says that the expression is just its one input.
	bare     bool
	direct   direct
	leaf     string
	machines *sync.Pool
}

type machine struct {
	vm.VM
	env map[string]any
}

// Form names it in the reference.
func (*Expression) Form() string { return "expression" }

// UnmarshalText compiles.
func (e *Expression) UnmarshalText(text []byte) error {
	if len(text) > maxSize {
		return fmt.Errorf("an expression may have at most %d bytes", maxSize)
	}
	compiled, err := compile(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("cannot read the expression: %s%s", reasonOf(err), typingHint(string(text)))
	}
	*e = compiled
	return nil
}

func compile(text string) (e Expression, err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("%v", reason)
		}
	}()
	tree, err := parser.ParseWithConfig(text, conf.CreateNew())
	if err != nil {
		return e, err
	}
	checkSize(&tree.Node)
	e.meaning = tree.Node.String()
	if e.inputs, err = rewrite(&tree.Node); err != nil {
		return e, err
	}
	config := conf.CreateNew()
	for _, option := range append(functionOptions(), expr.Env(map[string]any{}), expr.AllowUndefinedVariables()) {
		option(config)
	}
	if _, err = checker.Check(tree, config); err != nil {
		return e, err
	}
	_, e.bare = tree.Node.(*ast.IdentifierNode)
	e.direct = directOf(tree.Node, e.inputs)
	e.text, e.leaf = text, leafOf(tree.Node, e.inputs)
	e.machines = &sync.Pool{New: func() any { return &machine{env: map[string]any{}} }}
	e.program, err = compiler.Compile(tree, config)
	return e, err
}

func typingHint(text string) string {
	if i := strings.IndexAny(text, "“”‘’（），＝"); i >= 0 {
		return "; if a word processor or input method has changed its quotes, brackets or commas, type plain ones"
	}
	if strings.Count(text, "(") > strings.Count(text, ")") {
		return "; if it is cut short, put quotes around it, since YAML takes # for a comment and, in braces, a comma for its end"
	}
	return ""
}

// Field returns the expression that gives one field.
func Field(name string) *Expression {
	e, _ := compile("$env[" + strconv.Quote(name) + "]") // any name compiles
	return &e
}

// ShowAs implements [settings.Shown].
func (e *Expression) ShowAs(typed string) { e.text = typed }

// Meaning is saved with state.
func (e *Expression) Meaning() string { return e.meaning }

// String returns the text as it was written.
func (e *Expression) String() string { return e.text }

// IsSet is false for an expression that was left out or has a fault.
func (e *Expression) IsSet() bool { return e.program != nil }

// Inputs are what it reads of a record.
func (e *Expression) Inputs() []Input { return e.inputs }

// Leaf is the last name of an expression such as buyer.city, and "" for one that computes.
func (e *Expression) Leaf() string { return e.leaf }

// Evaluate returns a value as package record has them.
func (e *Expression) Evaluate(r record.Record) (any, error) {
	switch {
	case e.program == nil:
		return nil, nil
	case e.bare:
		return e.inputs[0].read(r), nil
	}
	run := e.direct
	if run == nil {
		run = e.runMachine
	}
	value, err := run(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", e.text, reasonOf(err))
	}
	return value, nil
}

func (e *Expression) runMachine(r record.Record) (any, error) {
	m := e.machines.Get().(*machine)
	for i := range e.inputs {
		m.env[e.inputs[i].slot] = e.inputs[i].read(r)
	}
	value, err := m.Run(e.program, m.env)
	e.machines.Put(m)
	if err != nil {
		return nil, err
	}
	return normalize(value)
}

// reasonOf drops the library's drawing of the source, which takes several lines.
func reasonOf(err error) string {
	if located, ok := errors.AsType[*exprfile.Error](err); ok {
		return located.Message
	}
	return err.Error()
}
