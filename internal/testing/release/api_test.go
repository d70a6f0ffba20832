package release

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestTheAPIIsAsPromised(t *testing.T) {
	args := []string{"-export"}
	for _, p := range publicPackages(t) {
		args = append(args, p.ImportPath)
	}
	var lines []string
	for _, p := range list(t, args...) {
		open := func(string) (io.ReadCloser, error) { return os.Open(p.Export) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(p.ImportPath)
		testkit.Must(t, err)
		folder, _ := folderOf(p.ImportPath)
		lines = append(lines, folder+": package "+p.Name)
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				for _, fact := range (describer{pkg}).object(pkg.Scope().Lookup(name)) {
					lines = append(lines, folder+": "+fact)
				}
			}
		}
	}
	testkit.WantPromised(t, "promised/api.txt", lines)
}

// A describer puts on one line what cannot grow, such as a signature or an interface, and gives each field and method a line.
type describer struct{ in *types.Package }

func (d describer) text(t types.Type) string {
	return types.TypeString(unnamed(t), func(p *types.Package) string {
		if p == d.in {
			return ""
		}
		folder, _ := folderOf(p.Path())
		return folder
	})
}

// unnamed drops the names of a function's parameters, on which no caller depends.
func unnamed(t types.Type) types.Type {
	s, isFunction := t.(*types.Signature)
	if !isFunction {
		return t
	}
	strip := func(tuple *types.Tuple) *types.Tuple {
		var bare []*types.Var
		for v := range tuple.Variables() {
			bare = append(bare, types.NewParam(token.NoPos, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(bare...)
	}
	return types.NewSignatureType(nil, nil, nil, strip(s.Params()), strip(s.Results()), s.Variadic())
}

func (d describer) function(name string, f *types.Func) string {
	return name + d.parameters(f.Signature().TypeParams()) + strings.TrimPrefix(d.text(f.Type()), "func")
}

func (d describer) parameters(list *types.TypeParamList) string {
	var parts []string
	for p := range list.TypeParams() {
		parts = append(parts, p.Obj().Name()+" "+d.text(p.Constraint()))
	}
	if parts == nil {
		return ""
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func (d describer) object(object types.Object) []string {
	switch o := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", o.Name(), d.text(o.Type()), o.Val().ExactString())}
	case *types.Var:
		return []string{fmt.Sprintf("var %s %s", o.Name(), d.text(o.Type()))}
	case *types.Func:
		return []string{"func " + d.function(o.Name(), o)}
	}
	name, t := object.Name(), object.Type()
	head := "type " + name + d.parameters(t.(interface{ TypeParams() *types.TypeParamList }).TypeParams()) + " "
	var facts []string
	switch shape := t.Underlying().(type) {
	case *types.Interface:
		return []string{head + d.contract(shape)}
	case *types.Struct:
		facts = append(d.fields(name, shape), head+"struct")
	default:
		facts = []string{head + d.text(shape)}
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if f := method.Obj().(*types.Func); f.Exported() {
			receiver := name
			if types.NewMethodSet(t).Lookup(nil, f.Name()) == nil {
				receiver = "*" + name
			}
			facts = append(facts, "func ("+receiver+") "+d.function(f.Name(), f))
		}
	}
	return facts
}

func (d describer) contract(i *types.Interface) string {
	if !i.IsMethodSet() {
		return d.text(i)
	}
	var methods []string
	for method := range i.Methods() {
		if method.Exported() {
			methods = append(methods, d.function(method.Name(), method))
		} else {
			methods = append(methods, "unexported")
		}
	}
	return "interface{" + strings.Join(methods, "; ") + "}"
}

func (d describer) fields(owner string, s *types.Struct) (facts []string) {
	for i := range s.NumFields() {
		if field := s.Field(i); field.Exported() {
			kind := "field"
			if field.Embedded() {
				kind = "embedded"
			}
			facts = append(facts, strings.TrimSpace(fmt.Sprintf("%s %s.%s %s %s", kind, owner, field.Name(), d.text(field.Type()), s.Tag(i))))
		}
	}
	return facts
}
