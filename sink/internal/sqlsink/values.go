package sqlsink

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/sluice/sluice/internal/rows/times"
	"github.com/sluice/sluice/sink/internal/decimal"
	"github.com/sluice/sluice/sink/internal/row"
)

var one, zero = []byte("1"), []byte("0")

// Text returns a value that is not null as its column reads it.
func (c *Column) Text(value row.Value, zone *time.Location) ([]byte, error) {
	switch c.Class {
	case Integer, Decimal:
		switch {
		case value.Kind == row.Bool && value.Text[0] == 't':
			return one, nil
		case value.Kind == row.Bool:
			return zero, nil
		case c.Class == Integer && bytes.ContainsAny(value.Text, ".eE"):
			if n, ok := decimal.Parse(string(value.Text)); ok && n.Scale() == 0 {
				return n.Append(nil, 0), nil
			}
		}
	case Instant, WallClock:
		if value.Kind != row.Text {
			// The database might read a count of seconds as the digits of a date.
			return nil, c.Refuse(value, "a time")
		}
		return c.timeText(value.Text, zone)
	}
	return value.Text, nil
}

// Refuse says that a value is not what the column takes.
func (c *Column) Refuse(value row.Value, takes string) error {
	return Refuse(fmt.Errorf("column %s takes %s, not %.40q", c.Name, takes, value.Text))
}

const (
	toNanoseconds  = "2006-01-02 15:04:05.999999999"
	toMicroseconds = "2006-01-02 15:04:05.999999"
)

var (
	// noZone marks a time whose text has no offset.
	noZone = time.FixedZone("none", 0)
	// serversOwn is what only a server can judge, such as infinity, a year BC or a zero date. It has no offset to lose.
	serversOwn = regexp.MustCompile(`^([-+]?[A-Za-z]+|\d{4,}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d+)?)?( BC)?)$`)
)

// timeText does not leave the reading to the server, which would drop an offset or guess the order of a date.
func (c *Column) timeText(text []byte, zone *time.Location) ([]byte, error) {
	if c.Class == WallClock {
		// A reading of a clock stays as it is, even if the zone skips or repeats it.
		if at, err := times.Parse(string(text), noZone); err == nil {
			if at.Location() == noZone {
				return format(at, toNanoseconds), nil
			}
			return format(at.In(zone), toMicroseconds), nil
		}
	}
	at, err := times.Parse(string(text), zone)
	switch {
	case errors.Is(err, times.ErrNoTime) && serversOwn.Match(text):
		return text, nil
	case err != nil:
		return nil, Refuse(fmt.Errorf("the value for column %s is %.60q: %w", c.Name, text, err))
	case c.Class == WallClock:
		return format(at.In(zone), toMicroseconds), nil
	case c.ReadsIn != nil:
		return format(at.In(c.ReadsIn), toMicroseconds), nil
	}
	return format(at, toNanoseconds+"-07:00:00"), nil
}

func format(at time.Time, layout string) []byte {
	return at.AppendFormat(make([]byte, 0, len(layout)), layout)
}
