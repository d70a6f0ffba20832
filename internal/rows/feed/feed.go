// Package feed reads the change feeds of databases, as Canal and Debezium write them.
package feed

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/flow/table"
	"github.com/sluice/sluice/internal/rows"
)

// A Kind says what a message is about.
type Kind int

// The kinds.
const (
	// Nothing is a tombstone, a heartbeat, or the mark of a transaction.
	Nothing Kind = iota
	Changes
	Truncation
	// Definition is any other DDL.
	Definition
)

// A Message is one of a feed.
type Message struct {
	Kind Kind
	// Table is its name, behind those of its database and its schema if it has them.
	Table string
	// Statement is that of a definition.
	Statement string
	// Zone is that of the times which have none, and may be nil.
	Zone *time.Location

	version table.Version
	// primaryKey has the names of its columns, if the message gives them.
	primaryKey []rows.Value
	// isOurs says that a job has written it. isBare is for Debezium's with no schema.
	isOurs, isBare bool
	changes        []change
	// valueOf gives a column's value as the database has it, and says whether that is the text of a JSON column.
	valueOf func(column string, raw rows.Value) (_ rows.Value, isJSON bool, _ error)
}

// A change has no after if it is a deletion. Its before is only trusted for the key.
type change struct{ before, after []rows.Field }

func nameOf(parts ...rows.Value) string {
	var names []string
	for _, part := range parts {
		if part.Text() != "" {
			names = append(names, part.Text())
		}
	}
	return strings.Join(names, ".")
}

func overlaid(fields, over []rows.Field) []rows.Field {
	return rows.OfObject(append(fields[:len(fields):len(fields)], over...)).Fields()
}

func parseObject(text, format string) (rows.Value, error) {
	v, err := rows.Parse(text)
	if err == nil && v.Kind() != rows.Object {
		err = errors.New("it is " + v.Describe())
	}
	if err != nil {
		err = fmt.Errorf("the message is not %s: %w", format, err)
	}
	return v, err
}

func intOf(v rows.Value) int64 {
	n, _ := v.AsInt()
	return n
}
