package record

import (
	"bytes"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/sluice/sluice/codec"
)

// A Usage is what a job needs of each message of one source. It is complete before anything is decoded.
type Usage struct {
	Fields []*UsedField
	// Whole says that a record may be needed with all its fields.
	Whole    bool
	Metadata bool
	// Opaque says that bodies are not JSON.
	Opaque bool
	// Selects, if set, is the filter that the source leaves to its server.
	Selects func(*codec.Metadata) bool
	// OnUnseen is called once, if the first messages all lack a field that is expected.
	OnUnseen func(names []string)

	watched atomic.Int32
}

// watchedMessages is how many messages must lack a field for it to look misspelt.
const watchedMessages = 1000

// A UsedField is one that an expression names.
type UsedField struct {
	Name string
	// expected is false for a field that may come from elsewhere.
	expected bool
	seen     atomic.Bool
}

// Need notes a field.
func (u *Usage) Need(name string, expected bool) {
	if field := u.Find(name); field != nil {
		field.expected = field.expected || expected
	} else {
		u.Fields = append(u.Fields, &UsedField{Name: name, expected: expected})
	}
}

// Find returns nil for a field that is not used.
func (u *Usage) Find(name string) *UsedField {
	for _, field := range u.Fields {
		// The first byte spares most calls that compare the rest.
		if len(field.Name) == len(name) && (name == "" || field.Name[0] == name[0]) && field.Name == name {
			return field
		}
	}
	return nil
}

// StopWatching calls OnUnseen now, if there were too few messages for it to be called by itself.
func (u *Usage) StopWatching() {
	if watched := u.watched.Swap(watchedMessages + 1); 0 < watched && watched < watchedMessages {
		u.reportUnseen()
	}
}

// Expected lists the fields that the messages should have.
func (u *Usage) Expected() (names []string) {
	for _, field := range u.Fields {
		if field.expected {
			names = append(names, field.Name)
		}
	}
	return names
}

func (u *Usage) reportUnseen() {
	names := slices.DeleteFunc(u.Expected(), func(name string) bool { return u.Find(name).seen.Load() })
	if len(names) > 0 && u.OnUnseen != nil {
		u.OnUnseen(names)
	}
}

// Codec returns the codec that decodes what is used, and writes records as [Record.Append] does.
func (u *Usage) Codec() codec.Codec[Record] { return decoder{u} }

// MetadataCodec is Codec for a source that has metadata. Making that takes time, so ask only once the usage is complete.
func (u *Usage) MetadataCodec() codec.Codec[Record] {
	if u.Metadata {
		return metadataDecoder{decoder{u}}
	}
	return decoder{u}
}

// Bodies is the codec for a sink that writes whole records.
func Bodies() codec.Codec[Record] { return decoder{&Usage{Whole: true}} }

type decoder struct{ used *Usage }

var byteOrderMark = []byte("\uFEFF")

func (d decoder) Decode(data []byte, r *Record) error {
	if d.used.Opaque {
		r.body, r.opaque = string(data), true
		return nil
	}
	data = bytes.TrimPrefix(data, byteOrderMark)
	// Whatever is kept of this view is copied first.
	text := unsafe.String(unsafe.SliceData(data), len(data))
	watching := d.used.watched.Load() < watchedMessages
	r.fields = make([]Field, 0, len(d.used.Fields))
	err := eachMember(text, func(name, value string) {
		if field := d.used.Find(name); field != nil {
			r.fields = append(r.fields, Field{field.Name, parseValid(value)})
			if watching {
				field.seen.Store(true)
			}
		}
	})
	if err != nil {
		return err
	}
	if d.used.Whole {
		r.body, r.decoded = strings.Clone(text), len(r.fields)
	}
	r.fields = slices.Clip(r.fields)
	if watching && d.used.watched.Add(1) == watchedMessages {
		d.used.reportUnseen()
	}
	return nil
}

func (decoder) Encode(dst []byte, r Record) ([]byte, error) { return r.Append(dst) }

type metadataDecoder struct{ decoder }

func (d metadataDecoder) DecodeWith(data []byte, metadata codec.Metadata, r *Record) error {
	r.Metadata = &metadata
	return d.Decode(data, r)
}
