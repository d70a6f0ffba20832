// Package build is what the sources, steps and sinks of a job file are made with.
package build

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/sink"
)

// A Source is the settings of one, as the file has filled them. It is built even after a fault, so
// that one run reports them all, and building touches no server.
type Source interface {
	BuildSource(b *Builder) Input
}

// A Step is built as a [Source] is.
type Step interface {
	BuildStep(in Scope, stage string) Scope
}

// A Sink is built as a [Source] is.
type Sink interface {
	BuildSink(s Scope) sink.Sink[rows.Row]
}

// A TableSink can keep its target in step with a table. It finds a row by the key alone.
type TableSink interface {
	BuildTableSink(s Scope, key *plan.TableKey) sink.Sink[plan.Upsert]
}

// A PlacedSink says where on its server it writes, if expressions decide that.
type PlacedSink interface {
	Place() string
}

// A ChangeSink only appends, but can be told to write a table's changes.
type ChangeSink interface {
	// ChangeFormat returns the setting that would say so.
	ChangeFormat() *string
}

// A Component is one kind of source, step or sink. Its fields are hidden because a public type has the same ones.
type Component struct {
	role     reflect.Type
	kind     settings.Kind
	function *plan.Function
	err      error
}

// Kind declares a component whose settings S are its own builder. Role is [Source], [Step], [Sink], [Finder] or [Blobs].
func Kind[Role, S any](name, doc string) Component {
	return Adapted(name, doc, func(s *S) Role { return any(s).(Role) })
}

// Adapted declares a component with a builder beside its settings.
func Adapted[Role, S any](name, doc string, adapt func(*S) Role) Component {
	return Component{role: reflect.TypeFor[Role](), kind: settings.Kind{Name: name, Doc: doc, New: func() (any, any) {
		s := new(S)
		return s, adapt(s)
	}}}
}

// Function declares one.
func Function(f plan.Function) Component { return Component{function: &f} }

var functionName = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`)

// Functions picks them out of components, and refuses a name that is taken.
func Functions(components []Component, taken []string) (functions []plan.Function, _ error) {
	for _, c := range components {
		if c.function == nil {
			continue
		} else if name := c.function.Name(); !functionName.MatchString(name) || slices.Contains(taken, name) {
			return nil, fmt.Errorf("a function is called %q; give it a name of letters, digits and '_' that no other has", name)
		}
		functions, taken = append(functions, *c.function), append(taken, c.function.Name())
	}
	return functions, nil
}

// WithExample gives the YAML for a starter file.
func (c Component) WithExample(example string) Component {
	c.kind.Example = example
	return c
}

// Failed says why a component cannot be used.
func (c Component) Failed(err error) Component {
	c.err = err
	return c
}

var componentName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// NewCatalog refuses a name that is reserved for other keys, or that one role has twice.
func NewCatalog(components []Component, reserved ...string) (settings.Catalog, error) {
	catalog := settings.Catalog{}
	for _, c := range components {
		switch name := c.kind.Name; {
		case c.function != nil:
			continue
		case c.err != nil:
			return nil, fmt.Errorf("the component %q: %w", name, c.err)
		case !componentName.MatchString(name):
			return nil, fmt.Errorf("a component is called %q; give it a name of small letters, digits and '_'", name)
		case slices.Contains(reserved, name) || slices.ContainsFunc(catalog[c.role], func(k settings.Kind) bool { return k.Name == name }):
			return nil, fmt.Errorf("the name %q is taken; give the component another", name)
		}
		catalog[c.role] = append(catalog[c.role], c.kind)
	}
	return catalog, nil
}
