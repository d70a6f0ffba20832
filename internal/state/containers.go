package state

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
)

func (open planner) containerPlan(t reflect.Type, path string) (plan, error) {
	element, err := open.plan(t.Elem(), path)
	if err != nil {
		return plan{}, err
	}
	switch t.Kind() {
	case reflect.Array:
		p := elementsPlan(element)
		p.schema = fmt.Sprintf("[%d]%s", t.Len(), element.schema)
		return p, nil
	case reflect.Pointer:
		return nilable(plan{"*" + element.schema,
			func(w *Writer, v reflect.Value) { element.write(w, v.Elem()) },
			func(r *Reader, v reflect.Value) {
				v.Set(reflect.New(t.Elem()))
				element.read(r, v.Elem())
			}}), nil
	case reflect.Map:
		key, err := open.plan(t.Key(), path)
		return nilable(mapPlan(t, key, element)), err
	default:
		return nilable(slicePlan(t, element)), nil
	}
}

// nilable keeps nil apart from empty, since output can show the difference.
func nilable(inner plan) plan {
	return plan{inner.schema,
		func(w *Writer, v reflect.Value) {
			switch {
			case v.IsNil() || w.Err != nil:
				w.Uint(0)
			case w.depth == maxDepth:
				w.fail(errTooDeep)
			default:
				w.Uint(1)
				w.depth++
				inner.write(w, v)
				w.depth--
			}
		},
		func(r *Reader, v reflect.Value) {
			switch {
			case r.Uint() == 0:
			case r.depth == maxDepth:
				r.fail(errTooDeep)
			default:
				r.depth++
				inner.read(r, v)
				r.depth--
			}
		}}
}

func elementsPlan(element *plan) plan {
	return plan{
		write: func(w *Writer, v reflect.Value) {
			for i := range v.Len() {
				element.write(w, v.Index(i))
			}
		},
		read: func(r *Reader, v reflect.Value) {
			for i := range v.Len() {
				element.read(r, v.Index(i))
			}
		}}
}

func slicePlan(t reflect.Type, element *plan) plan {
	if t.Elem() == reflect.TypeFor[byte]() {
		return plan{"bytes",
			func(w *Writer, v reflect.Value) { w.Bytes(v.Bytes()) },
			func(r *Reader, v reflect.Value) { v.SetBytes(slices.Clone(r.Bytes())) }}
	}
	elements := elementsPlan(element)
	return plan{"[]" + element.schema,
		func(w *Writer, v reflect.Value) {
			w.Uint(uint64(v.Len()))
			elements.write(w, v)
		},
		func(r *Reader, v reflect.Value) {
			n := r.count(t.Elem().Size())
			v.Set(reflect.MakeSlice(t, n, n))
			elements.read(r, v)
		}}
}

func mapPlan(t reflect.Type, key, element *plan) plan {
	return plan{"map[" + key.schema + "]" + element.schema,
		func(w *Writer, v reflect.Value) {
			w.Uint(uint64(v.Len()))
			k, e := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			var entries [][]byte
			for entry := v.MapRange(); entry.Next(); {
				start := len(w.Data)
				k.SetIterKey(entry)
				e.SetIterValue(entry)
				key.write(w, k)
				element.write(w, e)
				if w.sortsMaps {
					entries, w.Data = append(entries, slices.Clone(w.Data[start:])), w.Data[:start]
				}
			}
			slices.SortFunc(entries, bytes.Compare)
			w.Data = append(w.Data, bytes.Join(entries, nil)...)
		},
		func(r *Reader, v reflect.Value) {
			n := r.count(t.Key().Size() + t.Elem().Size())
			v.Set(reflect.MakeMapWithSize(t, n))
			k, e := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			for range n {
				k.SetZero()
				e.SetZero()
				key.read(r, k)
				element.read(r, e)
				v.SetMapIndex(k, e)
			}
		}}
}

// count reads a number of elements, each of which takes at least a byte unless its size is zero.
func (r *Reader) count(size uintptr) int {
	n := r.Uint()
	if n > 1<<31-1 || size > 0 && n > uint64(len(r.Data)) {
		r.fail(ErrMalformed)
		return 0
	}
	return int(n)
}
