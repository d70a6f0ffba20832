package record

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/state"
)

// This file is the form of records and values in checkpoints and shuffle topics. Equal values have
// equal bytes, because ties are broken by them.
const (
	savedNull = iota
	savedBool
	savedInt
	savedFloat
	savedText
	savedBig
	savedTime
	savedList
	savedObject
	savedRemoved
)

// A Value is a value that can be saved.
type Value struct{ Of any }

// MarshalBinary implements [encoding.BinaryMarshaler].
func (v Value) MarshalBinary() ([]byte, error) {
	var w state.Writer
	writeValue(&w, v.Of)
	return w.Data, w.Err
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (v *Value) UnmarshalBinary(data []byte) error {
	r := state.Reader{Data: data}
	v.Of = readValue(&r, 0)
	return r.Err
}

// MarshalJSON is for dead letters.
func (v Value) MarshalJSON() ([]byte, error) { return AppendValue(nil, v.Of) }

// MarshalBinary saves a body in place of the fields that were decoded from it, since the job may
// use others by the time that it is read.
func (r Record) MarshalBinary() ([]byte, error) {
	var w state.Writer
	w.Bool(r.opaque)
	w.Text(r.body)
	w.Uint(uint64(len(r.fields) - r.decoded))
	for _, field := range r.fields[r.decoded:] {
		w.Text(field.Name)
		writeValue(&w, field.Value)
	}
	writeValue(&w, metadataValues(r.Metadata))
	return w.Data, w.Err
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (r *Record) UnmarshalBinary(data []byte) (err error) {
	in := state.Reader{Data: data}
	*r = Record{opaque: in.Bool(), body: string(in.Bytes())}
	if !r.opaque && r.body != "" {
		err = r.decodeAll()
	}
	for n := in.Uint(); n > 0 && in.Err == nil; n-- {
		r.fields = append(r.fields, Field{string(in.Bytes()), readValue(&in, 0)})
	}
	if values, ok := readValue(&in, 0).(map[string]any); ok {
		r.Metadata = MetadataOf(values)
	}
	return cmp.Or(in.Err, err)
}

func metadataValues(m *codec.Metadata) any {
	if m == nil {
		return nil
	}
	return MetadataObject(m)
}

func writeValue(w *state.Writer, value any) {
	switch value := value.(type) {
	case nil:
		w.Uint(savedNull)
	case removed:
		w.Uint(savedRemoved)
	case bool:
		w.Uint(savedBool)
		w.Bool(value)
	case int:
		w.Uint(savedInt)
		w.Int(int64(value))
	case float64:
		w.Uint(savedFloat)
		w.Uint(math.Float64bits(value))
	case string:
		w.Uint(savedText)
		w.Text(value)
	case Big:
		w.Uint(savedBig)
		w.Text(string(value))
	case time.Time:
		_, offset := value.Zone()
		w.Uint(savedTime)
		w.Int(value.Unix())
		w.Int(int64(value.Nanosecond()))
		w.Int(int64(offset))
	case []any:
		w.Uint(savedList)
		w.Uint(uint64(len(value)))
		for _, item := range value {
			writeValue(w, item)
		}
	case map[string]any:
		w.Uint(savedObject)
		w.Uint(uint64(len(value)))
		for _, name := range slices.Sorted(maps.Keys(value)) {
			w.Text(name)
			writeValue(w, value[name])
		}
	default:
		w.Err = fmt.Errorf("a %T cannot be saved", value)
	}
}

// maxSavedDepth leaves room for what steps add to the deepest message.
const maxSavedDepth = 10_000

func readValue(r *state.Reader, depth int) any {
	switch kind := r.Uint(); {
	case depth > maxSavedDepth:
	case kind == savedNull:
		return nil
	case kind == savedRemoved:
		return removed{}
	case kind == savedBool:
		return r.Bool()
	case kind == savedInt:
		return int(r.Int())
	case kind == savedFloat:
		return math.Float64frombits(r.Uint())
	case kind == savedText:
		return string(r.Bytes())
	case kind == savedBig:
		return Big(r.Bytes())
	case kind == savedTime:
		return time.Unix(r.Int(), r.Int()).In(time.FixedZone("", int(r.Int())))
	case kind == savedList:
		list := []any{}
		for n := r.Uint(); n > 0 && r.Err == nil; n-- {
			list = append(list, readValue(r, depth+1))
		}
		return list
	case kind == savedObject:
		object := map[string]any{}
		for n := r.Uint(); n > 0 && r.Err == nil; n-- {
			name := string(r.Bytes())
			object[name] = readValue(r, depth+1)
		}
		return object
	}
	r.Err = cmp.Or(r.Err, errors.New("a saved value is damaged"))
	return nil
}
