package redis

import (
	_ "embed" // for the script
	"fmt"

	"github.com/goccy/go-json"

	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/sink"
)

var (
	//go:embed decimal.lua
	decimalScript string
	//go:embed write.lua
	writeScript string

	script = decimalScript + writeScript
)

// A script holds up every other client, so a chunk ends with the record that reaches any of these.
const (
	chunkRecords   = 1000
	chunkArguments = 8000
	chunkBytes     = 1 << 20
)

// A word is an argument. The driver takes a pointer to one with no allocation, unlike a slice.
type word []byte

func (w *word) MarshalBinary() ([]byte, error) { return *w, nil }

// A chunk is the records of one call of the script. Its buffers are reused.
type chunk struct {
	keys, arguments []word
	// shape has five bytes for each command: its code, its count of arguments and its record's place in the chunk.
	shape []byte
	// records includes those that have been refused, and highest is the highest code.
	records int
	highest code
	// mayTear says that a command can fail after another of its record has been written.
	mayTear bool
	call    []any
}

// fill takes records from the front, and leaves out so many commands of the first.
func (c *chunk) fill(records [][]byte, skip int) error {
	*c = chunk{keys: c.keys[:0], arguments: c.arguments[:0], shape: c.shape[:0], call: c.call[:0]}
	for size := 0; c.records < min(len(records), chunkRecords) && len(c.keys)+len(c.arguments) < chunkArguments && size < chunkBytes; c.records++ {
		if record := records[c.records]; record != nil {
			if err := c.add(record, skip); err != nil {
				return err
			}
			size += len(record)
		}
		skip = 0
	}
	return nil
}

var errUnreadable = fmt.Errorf("%w: a record in the checkpoint is damaged or was written by a newer Sluice; run that release", sink.ErrPermanent)

func (c *chunk) add(record []byte, skip int) error {
	r := state.Reader{Data: record}
	if r.Uint() != recordFormat {
		return errUnreadable
	}
	for nth := 0; r.More(); nth++ {
		command, count, key, before := r.Uint(), r.Uint(), r.Bytes(), len(c.arguments)
		if command == 0 || command >= uint64(len(commandNames)) || count > 2*maxFields+4 {
			return errUnreadable
		}
		for range count {
			c.arguments = append(c.arguments, r.Bytes())
		}
		if nth < skip {
			c.arguments = c.arguments[:before]
			continue
		}
		c.keys, c.highest = append(c.keys, key), max(c.highest, code(command))
		c.mayTear = c.mayTear || nth > 0 && code(command) > pexpire
		c.shape = append(c.shape, byte(command), byte(count>>8), byte(count), byte(c.records>>8), byte(c.records))
	}
	if r.Err != nil {
		return errUnreadable
	}
	return nil
}

// eval returns the command that write.lua describes. With no marker's key, it neither reads nor writes one.
func (c *chunk) eval(markerKey, expected string, from position, check bool) []any {
	highest := 0
	if check || c.mayTear {
		highest = int(c.highest)
	}
	if markerKey == "" {
		c.call = append(c.call, "EVAL", script, len(c.keys))
	} else {
		c.call = append(c.call, "EVAL", script, len(c.keys)+1)
	}
	for i := range c.keys {
		c.call = append(c.call, &c.keys[i])
	}
	if markerKey != "" {
		c.call = append(c.call, markerKey)
	}
	c.call = append(c.call, expected, from.prefix(), from.record, from.command, c.records, highest, c.shape)
	for i := range c.arguments {
		c.call = append(c.call, &c.arguments[i])
	}
	return c.call
}

// show gives a record that has been sent as a JSON list of commands.
func show(record []byte) string {
	var commands [][]string
	for r := (state.Reader{Data: record[1:]}); r.More(); {
		command := []string{commandNames[r.Uint()]}
		for range r.Uint() + 1 {
			command = append(command, string(r.Bytes()))
		}
		commands = append(commands, command)
	}
	text, _ := json.Marshal(commands) // strings always encode
	return string(text)
}
