// Package tables holds the keys that the SQL sinks share.
package tables

import (
	"errors"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/sink/table"
)

// Keys is all but the URL.
type Keys struct {
	Password    string                           `key:"password" example:"${PASSWORD}" unset:"the URL's" doc:"Needs no percent-encoding"`
	Table       string                           `key:"table,required" example:"orders" doc:"Its name, or schema.name, without quotes"`
	Columns     settings.Named[build.Expression] `key:"columns,required" example:"shop: shop\ncents: cents" doc:"Other columns keep their defaults, or their values in an upsert"`
	Key         []string                         `key:"key" example:"[shop]" doc:"The columns of the primary key or of a unique index"`
	Op          build.Expression                 `key:"op" unset:"upsert with a key, else insert" doc:"Gives insert, upsert, update (an upsert) or delete, in any case. It needs a key"`
	Markers     string                           `key:"markers" unset:"sluice_markers, beside the table" doc:"The marker table"`
	Zone        offset                           `key:"zone" default:"UTC" doc:"The zone of columns and text that have none: UTC, or such as +08:00"`
	Connections int                              `key:"connections" default:"8" doc:"The most that a worker opens"`
	Timeout     time.Duration                    `key:"timeout" default:"30s" doc:"Bounds each request; at least 2s"`
}

// An offset is a zone whose message offers no name, since the sinks refuse most of those.
type offset struct{ settings.Zone }

func (*offset) Form() string { return "offset from UTC" }

func (o *offset) UnmarshalText(text []byte) error {
	if o.Zone.UnmarshalText(text) != nil {
		return errors.New("give UTC, or an offset from it such as +08:00")
	}
	return nil
}

// Change feeds call an upsert an update.
var ops = map[string]table.Op{"insert": table.Insert, "upsert": table.Upsert, "update": table.Upsert, "delete": table.Delete}

// Mapping turns records into rows.
func (k *Keys) Mapping(s build.Scope) table.Mapping[record.Record] {
	mapping := table.Mapping[record.Record]{Key: k.Key}
	for i, column := range k.Columns {
		e := &k.Columns[i].Value
		mapping.Columns = append(mapping.Columns, table.Dynamic(column.Name, s.Value(e, e)))
	}
	if _, bare := ops[k.Op.String()]; bare {
		s.Add(&k.Op, `op is %s, which would name a field; write '"%[1]s"' for fixed text, or $env.%[1]s for the field`, &k.Op)
	}
	if k.Op.IsSet() {
		mapping.Op = build.Typed(s, &k.Op, "insert, upsert, update or delete", func(value any) (table.Op, bool) {
			name, _ := value.(string)
			op, known := ops[strings.ToLower(name)]
			return op, known
		})
	}
	return mapping
}
