package avro

import (
	"errors"
	"fmt"
	"strings"

	hamba "github.com/hamba/avro/v2"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/avrocheck"
	"github.com/sluice/sluice/internal/rows/scalar"
)

type record struct {
	name   string
	fields []field
	places map[string]int
	// columns is set last, so a record is json where it is met within itself.
	columns []rows.Column
}

type field struct {
	node
	schema *hamba.Field
	// fallback is the default, or missing if there is none.
	fallback rows.Value
}

func (p planner) record(schema *hamba.RecordSchema) *record {
	if r := p[schema.FullName()]; r != nil {
		return r
	}
	r := &record{name: schema.FullName(), places: map[string]int{}}
	p[r.name] = r
	var columns []rows.Column
	for i, f := range schema.Fields() {
		n := p.node(f.Type())
		r.fields, r.places[f.Name()] = append(r.fields, field{n, f, defaultOf(f)}), i
		columns = append(columns, rows.Column{Name: f.Name(), Type: n.column})
	}
	r.columns = columns
	return r
}

func (r *record) node() (n node) {
	if len(r.columns) > 0 {
		n.column = rows.Type{Kind: rows.Object, Columns: r.columns}
	}
	n.read = func(in *input) (rows.Value, error) {
		fields, err := r.readFields(in, nil)
		return rows.OfObject(fields), err
	}
	wanted := "an object with the fields of " + r.name
	n.put = func(dst []byte, v rows.Value, depth int) ([]byte, error) {
		if err := checkContainer(v, rows.Object, wanted, depth); err != nil {
			return dst, err
		}
		return r.writeFields(dst, v.Fields(), depth+1)
	}
	return n
}

func (r *record) readFields(in *input, wants func(name string) bool) ([]rows.Field, error) {
	fields := make([]rows.Field, 0, len(r.fields))
	for i := range r.fields {
		f := &r.fields[i]
		name := f.schema.Name()
		if wants != nil && !wants(name) {
			in.rest = avrocheck.Skip(f.schema.Type(), in.rest)
			continue
		}
		v, err := f.read(in)
		if err != nil {
			return nil, scalar.Within("."+name, err)
		}
		fields = append(fields, rows.Field{Name: name, Value: v})
	}
	return fields, nil
}

func (r *record) writeFields(dst []byte, fields []rows.Field, depth int) (_ []byte, err error) {
	values := make([]rows.Value, len(r.fields))
	for _, given := range fields {
		i, found := r.places[given.Name]
		if !found {
			return dst, scalar.Within("."+given.Name, fmt.Errorf("%s has no such field; remove it, or rename it to one of %s", r.name, strings.Join(rows.Names(r.columns), ", ")))
		} else if !values[i].IsMissing() {
			return dst, scalar.Within("."+given.Name, errors.New("it is given twice; remove one of them"))
		}
		values[i] = given.Value
	}
	for i, v := range values {
		f := &r.fields[i]
		if v.IsMissing() && !f.fallback.IsMissing() {
			dst, err = appendDefault(dst, f.schema.Type(), f.fallback, depth)
		} else {
			dst, err = f.write(dst, v, depth)
		}
		if err != nil {
			return dst, scalar.Within("."+f.schema.Name(), err)
		}
	}
	return dst, nil
}
