package redis

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/sink/internal/decimal"
)

// A record is recordFormat and then its commands. Each is a code, a count of arguments, the key and the arguments.
const recordFormat = 1

// A code names a command. Codes are stored in checkpoints, and write.lua lists them in the same order.
// Those up to pexpire work on any key, and those from incrby depend on its value.
type code byte

const (
	set code = iota + 1
	del
	pexpire
	hset
	hdel
	zadd
	zincrby
	zrem
	xadd
	incrby
	hincrby
	incrbyfloat
	hincrbyfloat
	// Redis has no commands for these, so the script adds the digits itself.
	incrbydecimal
	hincrbydecimal
)

var commandNames = [...]string{
	"", "SET", "DEL", "PEXPIRE", "HSET", "HDEL", "ZADD", "ZINCRBY", "ZREM", "XADD", "INCRBY", "HINCRBY", "INCRBYFLOAT", "HINCRBYFLOAT",
	"INCRBYDECIMAL", "HINCRBYDECIMAL",
}

const (
	// maxFields keeps a command within the 8,000 values that Lua can pass in a call.
	maxFields = 3000
	// maxRecordBytes is the default of proto-max-bulk-len.
	maxRecordBytes = 512 << 20
)

// A Field is one entry of a hash, or of a stream's message.
type Field struct{ Name, Value string }

// Writes collects what one record does, in order. It copies its arguments, and must not be kept.
// An argument that Redis could never take, such as a score that is NaN, makes the record a bad one.
type Writes struct{ out state.Writer }

// Set stores a string, whatever the key held before, and clears the key's expiry.
func (w *Writes) Set(key string, value []byte) {
	w.command(set, key, 1)
	w.out.Bytes(value)
}

// SetFields sets from 1 to 3,000 fields of a hash, and leaves its others alone.
func (w *Writes) SetFields(key string, fields ...Field) {
	w.command(hset, key, 2*len(fields))
	w.fields(fields)
}

// SetScore puts a member in a sorted set, or changes its score.
func (w *Writes) SetScore(key, member string, score float64) {
	w.command(zadd, key, 2)
	w.float(score)
	w.out.Text(member)
}

// Increment adds to the 64-bit integer at a key, which starts at 0.
func (w *Writes) Increment(key string, by int64) {
	w.command(incrby, key, 1)
	w.integer(by)
}

// IncrementFloat adds to the number at a key, in floating point.
func (w *Writes) IncrementFloat(key string, by float64) {
	w.command(incrbyfloat, key, 1)
	w.float(by)
}

// IncrementDecimal adds a number such as -19.90 to the one at a key, exactly. The sum has as many digits
// after the point as the longer of the two. The key keeps its expiry.
func (w *Writes) IncrementDecimal(key, digits string) {
	w.command(incrbydecimal, key, 1)
	w.decimal(digits)
}

// IncrementField adds to the 64-bit integer in a field of a hash.
func (w *Writes) IncrementField(key, field string, by int64) {
	w.command(hincrby, key, 2)
	w.out.Text(field)
	w.integer(by)
}

// IncrementFieldFloat adds to the number in a field of a hash, in floating point.
func (w *Writes) IncrementFieldFloat(key, field string, by float64) {
	w.command(hincrbyfloat, key, 2)
	w.out.Text(field)
	w.float(by)
}

// IncrementFieldDecimal is [Writes.IncrementDecimal] for a field of a hash.
func (w *Writes) IncrementFieldDecimal(key, field, digits string) {
	w.command(hincrbydecimal, key, 2)
	w.out.Text(field)
	w.decimal(digits)
}

// IncrementScore adds to the score of a member of a sorted set.
func (w *Writes) IncrementScore(key, member string, by float64) {
	w.command(zincrby, key, 2)
	w.float(by)
	w.out.Text(member)
}

// AddToStream appends a message of 1 to 3,000 fields, under an id that Redis picks. If maxLength is
// above zero, old messages are trimmed so that about that many remain, and never fewer.
func (w *Writes) AddToStream(key string, maxLength int64, fields ...Field) {
	if maxLength > 0 {
		w.command(xadd, key, 4+2*len(fields))
		w.out.Text("MAXLEN")
		w.out.Text("~")
		w.integer(maxLength)
	} else {
		w.command(xadd, key, 1+2*len(fields))
	}
	w.out.Text("*")
	w.fields(fields)
}

// Delete removes a key of any type.
func (w *Writes) Delete(key string) { w.command(del, key, 0) }

// DeleteField removes a field from a hash.
func (w *Writes) DeleteField(key, field string) {
	w.command(hdel, key, 1)
	w.out.Text(field)
}

// DeleteMember removes a member from a sorted set.
func (w *Writes) DeleteMember(key, member string) {
	w.command(zrem, key, 1)
	w.out.Text(member)
}

// Expire has Redis delete a key once a time of at least a millisecond has passed since the commit.
func (w *Writes) Expire(key string, after time.Duration) {
	if after < time.Millisecond {
		w.fail(fmt.Errorf("an expiry must be at least 1ms, not %v", after))
	}
	w.command(pexpire, key, 1)
	w.integer(after.Milliseconds())
}

func (w *Writes) begin(dst []byte) { w.out = state.Writer{Data: append(dst, recordFormat)} }

func (w *Writes) end(start int) ([]byte, error) {
	if size := len(w.out.Data) - start; size > maxRecordBytes {
		w.fail(fmt.Errorf("the record has %d bytes, and Redis takes 512 MiB", size))
	}
	out := w.out
	w.out = state.Writer{}
	return out.Data, out.Err
}

func (w *Writes) fail(err error) {
	if w.out.Err == nil {
		w.out.Err = err
	}
}

func (w *Writes) command(c code, key string, arguments int) {
	if key == "" {
		w.fail(errors.New("the Redis key is empty"))
	} else if strings.HasPrefix(key, markerPrefix) || strings.HasPrefix(key, "sluice:{") {
		w.fail(fmt.Errorf("the Redis key %.100q is among those that hold markers and checkpoints; give the job's keys another prefix", key))
	}
	w.out.Uint(uint64(c))
	w.out.Uint(uint64(arguments))
	w.out.Text(key)
}

func (w *Writes) fields(fields []Field) {
	if len(fields) == 0 || len(fields) > maxFields {
		w.fail(fmt.Errorf("a write to a hash or stream takes from 1 to %d fields, not %d", maxFields, len(fields)))
	}
	for _, field := range fields {
		w.out.Text(field.Name)
		w.out.Text(field.Value)
	}
}

func (w *Writes) integer(n int64) {
	var text [20]byte
	w.out.Bytes(strconv.AppendInt(text[:0], n, 10))
}

func (w *Writes) decimal(digits string) {
	n, ok := decimal.Parse(digits)
	if !ok {
		w.fail(fmt.Errorf("an exact increment must be a number such as -19.90, not %.60q", digits))
	}
	var text [48]byte
	w.out.Bytes(n.Append(text[:0], len(n.Fraction)))
}

// Without infinite terms, no sum can be NaN, which Redis refuses.
func (w *Writes) float(n float64) {
	if math.IsNaN(n) || math.IsInf(n, 0) {
		w.fail(fmt.Errorf("a score or an increment must be finite, not %v", n))
	}
	var text [32]byte
	w.out.Bytes(strconv.AppendFloat(text[:0], n, 'g', -1, 64))
}
