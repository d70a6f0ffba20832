package rows

import (
	"cmp"
	"slices"
	"unicode/utf8"
	"unsafe"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/state"
)

// A Record is a row as state and shuffles hold it: its message's body, the fields that steps gave it by name, and
// its metadata. It has no slots, since the job may use other fields by the time that it is read. Its name is part of the stored format.
type Record struct {
	saved string
	// row stands in for that in a record which is seldom saved.
	row *Row
}

// Passing is [Row.Record] for a stage that keeps few of its rows. It is quicker to make and to undo, but takes more memory.
func (r Row) Passing() Record { return Record{row: &r} }

// Record has all the fields if the layout was told to [Layout.KeepBody], and else those that the job uses.
func (r Row) Record() Record {
	body := r.body()
	w := state.Writer{Data: make([]byte, 0, len(body.Text())+16*len(r.Schema.made)+8)}
	w.Bool(r.Schema.Form == Textual || r.Schema.Form == Opaque)
	w.Text(body.Text())
	fields := slices.Clip(body.Fields())
	if body.IsNull() {
		fields = decoded(r.Schema.paths, r.Values)
	}
	for _, m := range r.Schema.made {
		if m.slot == removed {
			fields = append(fields, Field{m.Name, Value{kind: gone}})
		} else {
			fields = append(fields, Field{m.Name, r.Values[m.slot]})
		}
	}
	writeFields(&w, fields)
	if r.Metadata == nil {
		writeValue(&w, Nil())
	} else {
		writeValue(&w, MetadataObject(r.Metadata))
	}
	return Record{saved: string(w.Data)}
}

type recordParts struct {
	opaque   bool
	body     []byte
	fields   []Field
	metadata *codec.Metadata
}

func (r Record) parts() (p recordParts, _ error) {
	if r.row != nil {
		r = r.row.Record()
	} else if r.saved == "" {
		return p, nil
	}
	in := state.Reader{Data: unsafe.Slice(unsafe.StringData(r.saved), len(r.saved))}
	const mayBeRemoved = -1
	p = recordParts{opaque: in.Bool(), body: in.Bytes(), fields: readFields(&in, mayBeRemoved)}
	if values := readValue(&in, 0); values.kind == Object {
		p.metadata = MetadataOf(values)
	}
	return p, in.Err
}

// MarshalBinary implements [encoding.BinaryMarshaler].
func (r Record) MarshalBinary() ([]byte, error) {
	if r.row != nil {
		r = r.row.Record()
	}
	return []byte(r.saved), nil
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (r *Record) UnmarshalBinary(data []byte) error {
	*r = Record{saved: string(data)}
	_, err := r.parts()
	return err
}

// MarshalJSON is for dead letters.
func (r Record) MarshalJSON() ([]byte, error) {
	if p, err := r.parts(); err == nil && p.opaque && p.fields == nil && utf8.Valid(p.body) {
		return appendQuoted(nil, string(p.body)), nil
	}
	layout, schema := NewLayout(Structured, nil)
	layout.KeepBody()
	row, err := schema.FromRecord(r)
	if err != nil {
		return nil, err
	}
	return row.AppendJSON(nil)
}

// FromRecord undoes [Row.Record], which an earlier version of the job may have called. It fails if a declared type no longer fits.
func (s *Schema) FromRecord(record Record) (r Row, err error) {
	if record.row != nil && record.row.Schema == s {
		return *record.row, nil
	}
	p, err := record.parts()
	if err != nil {
		return r, err
	}
	isMade := func(f Field) bool { return s.find(f.Name) >= 0 }
	text, hasJSON := unsafe.String(unsafe.SliceData(p.body), len(p.body)), !p.opaque && len(p.body) > 0
	switch {
	case s.Form == Textual || s.Form == Opaque:
		r = s.FromBody(p.body)
	case hasJSON && s.Form == Structured && len(p.fields) >= len(s.made) && !slices.ContainsFunc(p.fields, func(f Field) bool { return !isMade(f) }):
		r, err = s.FromJSON(text)
	default:
		if hasJSON {
			object, parseErr := Parse(text)
			if parseErr != nil || object.kind != Object {
				return r, cmp.Or(parseErr, errKind)
			}
			p.fields = append(inOrderOf(text, object), p.fields...)
		}
		r, err = s.FromFields(s.originals(p.fields))
	}
	if err != nil || r.Schema == nil {
		return Row{}, cmp.Or(err, errKind)
	}
	for _, field := range p.fields {
		if i := s.find(field.Name); i >= 0 && s.made[i].slot != removed && field.Value.kind != gone {
			r.Values[s.made[i].slot] = field.Value
		}
	}
	r.Metadata = p.metadata
	return r, nil
}

// originals gives the fields that this schema does not make. Those that it does only keep their places.
func (s *Schema) originals(saved []Field) (fields []Field) {
	if s.Form == Computed {
		return nil
	}
	for _, field := range saved {
		switch {
		case field.Value.kind == gone:
			fields = slices.DeleteFunc(fields, func(f Field) bool { return f.Name == field.Name })
		case s.find(field.Name) >= 0:
			fields = append(fields, Field{Name: field.Name})
		default:
			fields = append(fields, field)
		}
	}
	return fields
}
