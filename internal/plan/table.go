package plan

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/feed"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
)

// A Table is rows by their keys in a pipeline.
type Table = tables.Table[rows.Key, rows.Row]

// A tabular is a relation as a table.
type tabular struct {
	lowered func() Table
	key     []keyPart
}

// A keyPart is one of the values that a table's key is made of.
type keyPart struct {
	// name is for messages. Path is where the rows have the value, or nil if a step has dropped or changed it.
	name string
	path []string
	Type rows.Type
}

// IsTable says that the rows are changed and deleted, and cannot be taken as a stream.
func (in Relation) IsTable() bool { return in.table != nil && in.stream == nil }

// HasTable is also true of a running total, which is both.
func (in Relation) HasTable() bool { return in.table != nil }

func (p *Plan) tableOf(schema *rows.Schema, key []keyPart, lower func() Table) Relation {
	return Relation{Schema: schema, plan: p, table: &tabular{sync.OnceValue(lower), key}}
}

func (p *Plan) keyParts(parts []Expr) []keyPart {
	key := make([]keyPart, len(parts))
	for i, part := range parts {
		key[i] = keyPart{part.Text, part.Path, p.keyType(part.Type)}
	}
	return key
}

func columnParts(columns []rows.Column) []keyPart {
	key := make([]keyPart, len(columns))
	for i, column := range columns {
		key[i] = keyPart{column.Name, []string{column.Name}, column.Type}
	}
	return key
}

// keyOfValues is the form of every table's key, which partsOf undoes.
func keyOfValues(values []rows.Value) rows.Key {
	if len(values) == 1 {
		return rows.KeyOf(values[0])
	}
	return rows.KeyOf(rows.OfList(values))
}

func partsOf(key rows.Key, n int) []rows.Value {
	if n == 1 {
		return []rows.Value{key.Value()}
	}
	return key.Value().Items()
}

// TableKeys says how the rows of a source make a table.
type TableKeys struct {
	Key []Expr
	// Version may be nil.
	Version  *Expr
	Lifetime time.Duration
}

// keyOf gives a part with no type as text, so that 7 and "7" are one row.
func (t TableKeys) keyOf(r rows.Row) (rows.Key, error) { return t.keyAmong(r, false) }

// groupOf also takes null, for which an aggregate has a group.
func (t TableKeys) groupOf(r rows.Row) (rows.Key, error) { return t.keyAmong(r, true) }

func (t TableKeys) keyAmong(r rows.Row, takesNull bool) (rows.Key, error) {
	values := make([]rows.Value, len(t.Key))
	for i, part := range t.Key {
		v, err := part.Eval(r)
		switch {
		case err != nil:
			return rows.Key{}, err
		case takesNull && v.IsNull() && !v.IsMissing():
			values[i] = v
			continue
		case v.IsNull() || !Scalars.Has(v.Kind()):
			return rows.Key{}, fmt.Errorf("the key %s is %s; each row of a table needs text, a number or a time there", part.Text, v.Describe())
		}
		if values[i] = v; part.Type.IsJSON() {
			values[i] = asText(v)
		}
	}
	return keyOfValues(values), nil
}

// columns returns nil unless each part of the key is a whole column.
func (t TableKeys) columns() (names []string) {
	for _, part := range t.Key {
		if len(part.Path) != 1 {
			return nil
		}
		names = append(names, part.Path[0])
	}
	return names
}

func (t TableKeys) versionOf(r rows.Row) (int64, error) {
	v, err := t.Version.Eval(r)
	if n, isNumber := rows.ParseNumber(v.Text()); isNumber {
		v = n
	}
	n, isWhole := v.AsInt()
	switch {
	case err != nil || isWhole:
		return n, err
	case Times.Has(v.Kind()):
		return v.Time().UnixMicro(), nil
	}
	return 0, fmt.Errorf("the version %s is %s; it must be a whole number, or a column that is declared as a timestamp", t.Version.Text, v.Describe())
}

type update = feed.Update[rows.Key, rows.Row]

// AsTable keeps the latest row of each key.
func (in Relation) AsTable(stage string, t TableKeys) Relation {
	return in.plan.sourceTable(stage, in.Schema, t, func() pipelines.Stream[update] {
		return operators.Map(in.stream(), stage+" (keys)", func(r rows.Row) (u update, err error) {
			u.Row = r
			if u.Key, err = t.keyOf(r); err == nil && t.Version != nil {
				u.Stamp.Version.Number, err = t.versionOf(r)
			}
			return u, err
		})
	})
}

// A Feed is the messages of a change feed, which several tables may share.
type Feed struct {
	plan     *Plan
	messages func() flow.Stream[*feed.Message]
}

// AsFeed takes rows that are text.
func (in Relation) AsFeed(stage string, parse func(string) (*feed.Message, error)) Feed {
	body := in.Schema.KeepBody()
	return Feed{in.plan, sync.OnceValue(func() flow.Stream[*feed.Message] {
		return flow.Stream[*feed.Message](operators.Map(in.stream(), stage+" (feed)", func(r rows.Row) (*feed.Message, error) { return parse(r.Values[body].Text()) }))
	})}
}

// Table gives one of the feed's, whose rows have a schema.
func (f Feed) Table(stage, name string, schema *rows.Schema, t TableKeys) Relation {
	declared := schema.Declared()
	reader := &feed.Reader[rows.Key, rows.Row]{
		Table: name, Key: t.keyOf, OwnKey: t.groupOf, KeyColumns: t.columns(),
		Row: func(fields []rows.Field, _ *time.Location) (rows.Row, error) { return schema.FromFields(fields) },
		TypeOf: func(column string) (isWanted, isStructured bool) {
			return schema.Wants(column), slices.ContainsFunc(declared, func(c rows.Column) bool { return c.Name == column && c.Type.Kind != rows.Text })
		},
	}
	out := f.plan.sourceTable(stage, schema, t, func() pipelines.Stream[update] {
		return pipelines.Stream[update](feed.Add(f.messages(), stage+" (changes)", reader, func(m **feed.Message) *feed.Message { return *m }))
	})
	return out.versioned(name)
}

func (p *Plan) sourceTable(stage string, schema *rows.Schema, t TableKeys, updates func() pipelines.Stream[update]) Relation {
	meaning := keyBy(t.Key).meaning() + " in " + p.Zone.String()
	if t.Version != nil {
		meaning += " at " + t.Version.Meaning
	}
	for _, part := range t.Key {
		meaning += " " + part.Type.String()
	}
	if t.Lifetime != 0 {
		p.note(stage+" (lifetime)", bounded, "each row for "+t.Lifetime.String()+", which also bounds what later stages keep of it")
	}
	return p.tableOf(schema, p.keyParts(t.Key), func() Table {
		stamped := tables.From(updates(), stage+" (table)", tables.Rows[rows.Key, update]{Key: func(u update) rows.Key { return u.Key }})
		all := tables.Map(stamped, stage+" (rows)", func(_ rows.Key, u update) (rows.Row, error) { return u.Row, nil }).WithVersion(meaning)
		if t.Lifetime == 0 {
			return all
		}
		return unpacked(tables.Expire(packed(all, stage+" (packed)", schema), stage+" (lifetime)", t.Lifetime), stage+" (unpacked)", schema).WithVersion(meaning)
	})
}

// versioned adds to what a table's rows mean, if the relation has one.
func (in Relation) versioned(meaning string) Relation {
	if from := in.table; from != nil {
		in.table = in.plan.tableOf(in.Schema, from.key, func() Table { return from.lowered().WithVersion(meaning) }).table
	}
	return in
}

// packed gives rows the form in which stages save them.
func packed(t Table, stage string, schema *rows.Schema) tables.Table[rows.Key, string] {
	packer := schema.Packer()
	return tables.Map(t, stage, func(_ rows.Key, r rows.Row) (string, error) { return packer.Pack(r), nil }).WithVersion(packer.String())
}

func unpacked(t tables.Table[rows.Key, string], stage string, schema *rows.Schema) Table {
	packer := schema.Packer()
	return tables.Map(t, stage, func(_ rows.Key, saved string) (rows.Row, error) { return packer.Unpack(saved) })
}

// eachRow adds a step that makes one row of each, to whichever of a stream and a table the relation is.
func (in Relation) eachRow(stage string, schema *rows.Schema, fields []Named, moved func(path []string) []string, convert Getter[rows.Row]) Relation {
	out := in.Then(schema, func(s Stream) Stream { return operators.Map(s, stage, convert) })
	if in.table == nil {
		return out
	}
	key, meanings := slices.Clone(in.table.key), make([]string, len(fields))
	for i := range key {
		if key[i].path != nil {
			key[i].path = moved(key[i].path)
		}
	}
	for i, field := range fields {
		meanings[i] = field.Name + ": " + field.Meaning
	}
	slices.Sort(meanings)
	out.table = in.plan.tableOf(schema, key, func() Table {
		return tables.Map(in.table.lowered(), in.tableStage(stage), func(_ rows.Key, r rows.Row) (rows.Row, error) { return convert(r) }).WithVersion(strings.Join(meanings, ", "))
	}).table
	return out
}

// tableStage keeps a step's stage for the table apart from that for the stream.
func (in Relation) tableStage(stage string) string {
	if in.stream == nil {
		return stage
	}
	return stage + " (table)"
}

// pathAmong gives the path at which some new fields have what was at one, or nil.
func pathAmong(fields []Named, path []string) []string {
	for _, field := range fields {
		if n := len(field.Path); n > 0 && n <= len(path) && slices.Equal(field.Path, path[:n]) {
			return append([]string{field.Name}, path[n:]...)
		}
	}
	return nil
}
