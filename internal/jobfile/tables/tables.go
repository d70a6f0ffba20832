// Package tables holds the keys that the SQL sinks share.
package tables

import (
	"encoding/json"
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
	Password    string                           `key:"password" example:"${PASSWORD}" unset:"the URL's" doc:"Needs no percent-encoding"`
	Table       string                           `key:"table,required" example:"orders" doc:"Its name, or schema.name, without quotes"`
	Columns     settings.Named[build.Expression] `key:"columns,required" example:"shop: shop\ncents: cents" doc:"Other columns keep their defaults, or their values in an upsert"`
	Key         []string                         `key:"key" example:"[shop]" doc:"The columns of the primary key or of a unique index"`
	Op          build.Expression                 `key:"op" unset:"upsert with a key, else insert" doc:"Gives insert, upsert, update (an upsert) or delete, in any case. It needs a key"`
	Missing     string                           `key:"missing" oneof:"null keep" default:"null" doc:"What a field that a record lacks does to its column. keep leaves it, or gives a new row the default; a written null is still null"`
	Markers     string                           `key:"markers" unset:"sluice_markers, beside the table" doc:"The marker table"`
	Zone        settings.Zone                    `key:"zone" unset:"the job's, or UTC" doc:"The zone of columns and text that have none"`
	Connections int                              `key:"connections" default:"8" doc:"The most that a worker opens"`
	Timeout     time.Duration                    `key:"timeout" default:"30s" doc:"Bounds each request; at least 2s"`
}

// Change feeds call an upsert an update.
var ops = map[string]table.Op{"insert": table.Insert, "upsert": table.Upsert, "update": table.Upsert, "delete": table.Delete}

// Mapping turns records into rows.
func (k *Keys) Mapping(s build.Scope) table.Mapping[rows.Row] {
	mapping := table.Mapping[rows.Row]{Key: k.Key}
	for i, column := range k.Columns {
		eval := s.Compile(&k.Columns[i].Value, &k.Columns[i].Value).Eval
		mapping.Columns = append(mapping.Columns, table.Dynamic(column.Name, func(r rows.Row) (any, error) {
			v, err := eval(r)
			if v.IsMissing() && k.Missing == "keep" {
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
