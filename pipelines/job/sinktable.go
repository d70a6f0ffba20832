package job

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/sink/table"
)

// tableSpec holds the keys of every SQL sink.
type tableSpec struct {
	URL         setting       `key:"url,required"`
	Password    setting       `key:"password"`
	Table       setting       `key:"table,required"`
	Columns     namedSettings `key:"columns,required"`
	Key         []setting     `key:"key"`
	Op          setting       `key:"op"`
	Markers     setting       `key:"markers"`
	TimeZone    setting       `key:"time_zone"`
	Connections setting       `key:"connections"`
	Timeout     setting       `key:"timeout"`
}

// Change feeds call an upsert an update.
var tableOps = map[string]table.Op{"insert": table.Insert, "upsert": table.Upsert, "update": table.Upsert, "delete": table.Delete}

func (s *tableSpec) mapping(b *builder) table.Mapping[record] {
	mapping := table.Mapping[record]{Key: values(s.Key)}
	for _, column := range s.Columns {
		value := b.expression(column, column.value)
		mapping.Columns = append(mapping.Columns, table.Dynamic(column.key, value.evaluate))
	}
	if s.Op.value == "" {
		return mapping
	}
	if _, bare := tableOps[s.Op.value]; bare {
		b.reject(s.Op, `that would name a field; write '"%s"' for fixed text, or $env.%[1]s for the field`, s.Op.value)
	}
	choice := b.expression(s.Op, s.Op.value)
	mapping.Op = func(r record) (table.Op, error) {
		value, err := choice.evaluate(r)
		name, _ := value.(string)
		op, known := tableOps[strings.ToLower(name)]
		if err == nil && !known {
			err = fmt.Errorf("%s is %s, but op must be insert, upsert, update or delete", choice.text, describe(value))
		}
		return op, err
	}
	return mapping
}
