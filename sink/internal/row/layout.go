package row

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"unicode/utf8"
)

// ErrFormat is the error for saved output that this release cannot read.
var ErrFormat = errors.New("the saved rows are damaged or come from a newer release; run that release")

// A Layout names the values of records. It is saved with them, so that they reach the right columns
// even if the mapping changes while they wait.
type Layout struct {
	Version int      `json:"version"`
	Columns []string `json:"columns"`
	// Keys is how many of the first columns make up the key.
	Keys int `json:"keys"`
	// ExactKey says that texts in the key are equal only if their characters are.
	ExactKey bool `json:"exact_key,omitempty"`
}

// ParseLayout reads the saved form, which is JSON.
func ParseLayout(data []byte) (l Layout, _ error) {
	if json.Unmarshal(data, &l) != nil || l.Version != version || l.Keys < 0 || l.Keys > len(l.Columns) {
		return l, ErrFormat
	}
	return l, nil
}

// Width is how many values a record has. A delete has only its key.
func (l Layout) Width(op Op) int {
	if op == Delete {
		return l.Keys
	}
	return len(l.Columns)
}

// Sound says whether a record can be read with this layout.
func (l Layout) Sound(record []byte) bool {
	if len(record) <= headerSize || record[0] != version || !OpOf(record).known() {
		return false
	}
	rest := record[headerSize:]
	for range l.Width(OpOf(record)) {
		if len(rest) == 0 || Kind(rest[0]) > Keep {
			return false
		}
		size, width := binary.Uvarint(rest[1:])
		if width <= 0 || size > uint64(len(rest)-1-width) {
			return false
		}
		rest = rest[1+width+int(size):]
	}
	return len(rest) == 0
}

// Key returns the part of a record that holds its key. Keys that differ here may still be equal to the database.
func (l Layout) Key(record []byte) []byte {
	rest := ValuesOf(record)
	for range l.Keys {
		rest.Next()
	}
	return record[headerSize : len(record)-len(rest)]
}

// Show returns a record as JSON, for a dead letter. Bytes that are not UTF-8 are in Base64, and kept
// columns are left out.
func (l Layout) Show(record []byte) string {
	cells, values := map[string]any{}, ValuesOf(record)
	for _, name := range l.Columns[:l.Width(OpOf(record))] {
		switch value := values.Next(); {
		case value.Kind == Keep:
		case value.Kind == Null:
			cells[name] = nil
		case value.Kind != Text && json.Valid(value.Text):
			cells[name] = json.RawMessage(value.Text)
		case utf8.Valid(value.Text):
			cells[name] = string(value.Text)
		default:
			cells[name] = value.Text
		}
	}
	data, _ := json.Marshal(map[string]any{"op": OpOf(record).String(), "row": cells}) // it always encodes
	return string(data)
}
