// Package tables holds the keys that the SQL sinks share.
package tables

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/sink/table"
)

// Keys is all but the URL.
type Keys struct {
	Password string `key:"password" example:"${PASSWORD}" unset:"the URL's" doc:"Needs no percent-encoding"`
	Table    string `key:"table,required" example:"orders" doc:"Its name, or schema.name, without quotes"`
	Mapped
	Missing     string        `key:"missing" oneof:"null keep" default:"null" doc:"What a field that a record lacks does to its column. keep leaves it, or gives a new row the default; a written null is still null"`
	Markers     string        `key:"markers" unset:"sluice_markers, beside the table" doc:"The marker table"`
	Zone        settings.Zone `key:"zone" unset:"the job's, or UTC" doc:"The zone of columns and text that have none"`
	Connections int           `key:"connections" default:"8" doc:"The most that a worker opens"`
	Timeout     time.Duration `key:"timeout" default:"30s" doc:"Bounds each request; at least 2s"`
}

// Mapped is the keys that turn records into rows.
type Mapped struct {
	Columns settings.Named[build.Expression] `key:"columns,starter" example:"shop: shop\ncents: cents" unset:"the fields that steps have made or the source declares, by name" doc:"Other columns keep their defaults, or their values in an upsert"`
	Key     []string                         `key:"key" example:"[shop]" unset:"none, or a table's own" doc:"The columns that find a row: those of the primary key or of a unique index, or ClickHouse's ORDER BY"`
	Op      build.Expression                 `key:"op" unset:"upsert with a key, else insert" doc:"Gives insert, upsert, update (an upsert) or delete, in any case. It needs a key"`
}

// Change feeds call an upsert an update.
var ops = map[string]table.Op{"insert": table.Insert, "upsert": table.Upsert, "update": table.Upsert, "delete": table.Delete}

// A column has the setting that it comes from, if it has one.
type column struct {
	name string
	plan.Expr
	setting *build.Expression
}

func (k *Mapped) columns(s build.Scope) (columns []column) {
	for i, line := range k.Columns {
		setting := &k.Columns[i].Value
		columns = append(columns, column{line.Name, s.Compile(setting, setting), setting})
	}
	if len(columns) > 0 {
		return columns
	}
	known, isOpen := s.Rows.Schema.Known()
	if len(known) == 0 || isOpen && len(s.Rows.Schema.Columns) == 0 {
		s.Add(&k.Columns, "the sink needs columns, since the records' fields are not known; list them here, in a map step or in the source's columns")
	}
	for _, c := range known {
		field, _ := s.Rows.Field(c.Name) // it is known
		columns = append(columns, column{c.Name, field, nil})
	}
	return columns
}

const forStreams = "a stream, and these records are a table"

// TableMapping is [Mapped.TableMapping].
func (k *Keys) TableMapping(s build.Scope, key *plan.TableKey) table.Mapping[plan.Upsert] {
	s.OnlyWith(forStreams, &k.Missing)
	return k.Mapped.TableMapping(s, key)
}

// Mapping is [Mapped.StreamMapping].
func (k *Keys) Mapping(s build.Scope) table.Mapping[rows.Row] {
	return k.StreamMapping(s, k.Missing == "keep")
}

// TableMapping upserts and deletes by a table's key.
func (k *Mapped) TableMapping(s build.Scope, key *plan.TableKey) table.Mapping[plan.Upsert] {
	s.OnlyWith(forStreams, &k.Op)
	mapping := table.Mapping[plan.Upsert]{Key: k.Key, ExactKey: true, Op: func(u plan.Upsert) (table.Op, error) {
		if u.Deletes {
			return table.Delete, nil
		}
		return table.Upsert, nil
	}}
	var paths [][]string
	for _, c := range k.columns(s) {
		isKey := slices.Contains(k.Key, c.name)
		if len(k.Key) == 0 && key.Has(c.Expr) && !slices.ContainsFunc(paths, func(path []string) bool { return slices.Equal(path, c.Path) }) {
			isKey, paths, mapping.Key = true, append(paths, c.Path), append(mapping.Key, c.name)
		}
		eval := c.Eval
		if isKey {
			eval = k.ofKey(s.Next(key.Relation), c)
		}
		mapping.Columns = append(mapping.Columns, table.Dynamic(c.name, func(u plan.Upsert) (any, error) {
			if isKey {
				u.Row = u.Key
			}
			v, err := eval(u.Row)
			if isKey && err == nil && v.IsNull() {
				err = errors.New(`it is part of the key, and a group has null there; before the aggregate, filter such rows out or set a value, as in name ?? "unknown" or, in SQL, COALESCE(name, 'unknown')`)
			}
			return cellOf(v), err
		}))
	}
	if len(mapping.Columns) == 0 {
		return mapping // That has been reported.
	} else if err := key.CheckUsed(); err != nil {
		s.Add(&k.Key, "the sink's key: %v", err)
	} else if len(mapping.Key) == 0 {
		s.Add(&k.Key, "the table has one row and no key; give the sink a fixed one, as with id: 1 among its columns and key: id")
	}
	return mapping
}

func (k *Mapped) ofKey(key build.Scope, c column) build.Getter[rows.Value] {
	if c.setting != nil {
		return key.Compile(c.setting, c.setting).Eval
	}
	field, err := key.Rows.Field(c.name)
	if err != nil {
		key.Add(&k.Key, "%v", err)
	}
	return field.Eval
}

// StreamMapping turns records into rows.
func (k *Mapped) StreamMapping(s build.Scope, keepsMissing bool) table.Mapping[rows.Row] {
	mapping := table.Mapping[rows.Row]{Key: k.Key}
	for _, c := range k.columns(s) {
		mapping.Columns = append(mapping.Columns, table.Dynamic(c.name, func(r rows.Row) (any, error) {
			v, err := c.Eval(r)
			if v.IsMissing() && keepsMissing {
				return table.Keep, err
			}
			return cellOf(v), err
		}))
	}
	if _, bare := ops[k.Op.String()]; bare {
		s.Add(&k.Op, `op is %s, which would name a field; write '"%[1]s"' for fixed text, or $env.%[1]s for the field`, &k.Op)
	}
	if k.Op.IsSet() {
		mapping.Op = build.Typed(s, &k.Op, plan.KindsOf(rows.Text), "insert, upsert, update or delete", func(v rows.Value) (table.Op, bool) {
			op, known := ops[strings.ToLower(v.Text())]
			return op, known
		})
	}
	return mapping
}

// cellOf gives what [table.Dynamic] takes.
func cellOf(v rows.Value) any {
	switch v.Kind() {
	case rows.Null:
		return nil
	case rows.Bool:
		return v.Bool()
	case rows.Int, rows.Decimal, rows.Float:
		return json.Number(v.String())
	case rows.Time:
		return v.Time()
	case rows.Bytes:
		return v.Text()
	case rows.List, rows.Object:
		return json.RawMessage(v.AppendJSON(nil))
	}
	return v.String()
}
