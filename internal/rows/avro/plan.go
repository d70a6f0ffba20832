package avro

import (
	"errors"
	"fmt"

	hamba "github.com/hamba/avro/v2"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/avrocheck"
	"github.com/sluice/sluice/internal/rows/scalar"
)

// A node reads and writes the values of one schema.
type node struct {
	column   rows.Type
	nullable bool
	read     func(in *input) (rows.Value, error)
	// put is given null only if the node is nullable. Depth counts the records, arrays and maps around the value.
	put func(dst []byte, v rows.Value, depth int) ([]byte, error)
}

var (
	errNull = errors.New(`it is missing or null, which the schema does not allow; give it a value, or make its type a union with "null"`)
	errDeep = fmt.Errorf("it is nested more than %d deep", avrocheck.MaxDepth)
)

func (n node) write(dst []byte, v rows.Value, depth int) ([]byte, error) {
	if v.IsNull() && !n.nullable {
		return dst, errNull
	}
	return n.put(dst, v, depth)
}

// A planner holds the records that it has begun, by their full names.
type planner map[string]*record

func (p planner) node(schema hamba.Schema) node {
	switch s := schema.(type) {
	case *hamba.RefSchema:
		return p.node(s.Schema())
	case *hamba.RecordSchema:
		return p.record(s).node()
	case *hamba.ArraySchema:
		return arrayOf(p.node(s.Items()))
	case *hamba.MapSchema:
		return mapOf(p.node(s.Values()))
	case *hamba.UnionSchema:
		return p.union(s)
	}
	if n, ok := logical(schema); ok {
		return n
	}
	return primitive(schema)
}

func checkContainer(v rows.Value, kind rows.Kind, wanted string, depth int) error {
	if v.Kind() != kind {
		return scalar.Misfit(v, wanted)
	} else if depth >= avrocheck.MaxDepth {
		return errDeep
	}
	return nil
}

func arrayOf(item node) node {
	read := func(in *input) (rows.Value, error) {
		var items []rows.Value
		for i := range in.items() {
			v, err := item.read(in)
			if err != nil {
				return v, scalar.Within(fmt.Sprintf("[%d]", i), err)
			}
			items = append(items, v)
		}
		return rows.OfList(items), nil
	}
	put := func(dst []byte, v rows.Value, depth int) ([]byte, error) {
		if err := checkContainer(v, rows.List, "a list", depth); err != nil {
			return dst, err
		}
		return appendBlock(dst, len(v.Items()), func(dst []byte, i int) ([]byte, error) {
			dst, err := item.write(dst, v.Items()[i], depth+1)
			if err != nil {
				err = scalar.Within(fmt.Sprintf("[%d]", i), err)
			}
			return dst, err
		})
	}
	return node{column: rows.ArrayOf(item.column), read: read, put: put}
}

func mapOf(item node) node {
	read := func(in *input) (rows.Value, error) {
		var fields []rows.Field
		for range in.items() {
			key, err := scalar.OfText(string(in.bytes()))
			if err != nil {
				return key, scalar.Within("'s key", err)
			}
			v, err := item.read(in)
			if err != nil {
				return v, scalar.Within("."+key.Text(), err)
			}
			fields = append(fields, rows.Field{Name: key.Text(), Value: v})
		}
		return rows.OfObject(fields), nil
	}
	put := func(dst []byte, v rows.Value, depth int) ([]byte, error) {
		if err := checkContainer(v, rows.Object, "an object", depth); err != nil {
			return dst, err
		}
		return appendBlock(dst, len(v.Fields()), func(dst []byte, i int) ([]byte, error) {
			field := v.Fields()[i]
			dst, err := item.write(appendBytes(dst, field.Name), field.Value, depth+1)
			if err != nil {
				err = scalar.Within("."+field.Name, err)
			}
			return dst, err
		})
	}
	return node{column: rows.Type{Kind: rows.Object, Key: new(rows.TypeOf(rows.Text)), Item: &item.column}, read: read, put: put}
}
