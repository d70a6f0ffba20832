package plan

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
)

// A constantSource is read again whenever a reset drops what was made of it.
type constantSource struct{ source.Source[bool] }

func (constantSource) Constant() {}

// OneRow adds a source of one row with no fields.
func (p *Plan) OneRow(stage string) Relation {
	schema, _ := p.Closed(nil)
	once := source.Poll(source.PollConfig{Input: "one row", Bounded: true}, func(_ context.Context, from int64) ([]source.Record[bool], error) {
		return make([]source.Record[bool], max(1-from, 0)), nil
	})
	once = constantSource{once}
	if p.Once != nil {
		once = p.Once()
	}
	return p.Source(schema, func(into *pipelines.Pipeline, _ bool) Stream {
		return operators.Map(pipelines.From(into, stage, once), stage+" (row)", func(bool) (rows.Row, error) { return schema.NewRow(), nil })
	}).WithoutMetadata()
}

type keyedRow struct {
	key rows.Key
	row rows.Row
}

func (p *Plan) tableOfRows(stage string, schema *rows.Schema, key []keyPart, updates func() pipelines.Stream[keyedRow]) Relation {
	return p.tableOf(schema, key, func() Table {
		all := tables.From(updates(), stage, tables.Rows[rows.Key, keyedRow]{
			Key: func(k keyedRow) rows.Key { return k.key }, Deletes: func(k keyedRow) bool { return k.row.Schema == nil }, InOrder: true,
		})
		return tables.Map(all, stage+" (rows)", func(_ rows.Key, k keyedRow) (rows.Row, error) { return k.row, nil })
	})
}

// Unique makes a table of a stream in which no key comes twice.
func (in Relation) Unique(stage string, key []Expr) Relation {
	return in.withKeys(stage, in.plan.keyParts(key), Input{Key: key}.key().of)
}

// Numbered makes a table of all a stream's rows, each under a random key. A crash takes back a key with all that was made of it.
func (in Relation) Numbered(stage string) Relation {
	return in.withKeys(stage, []keyPart{{}}, func(rows.Row) (rows.Key, error) {
		id := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, rand.Uint64()), rand.Uint64())
		return rows.Key{Text: base64.RawStdEncoding.EncodeToString(id)}, nil
	})
}

func (in Relation) withKeys(stage string, key []keyPart, keyOf Getter[rows.Key]) Relation {
	out := in.plan.tableOfRows(stage, in.Schema, key, func() pipelines.Stream[keyedRow] {
		return operators.Map(in.stream(), stage+" (keys)", func(r rows.Row) (keyedRow, error) {
			key, err := keyOf(r)
			return keyedRow{key, r}, err
		})
	})
	out.origins = in.origins
	return out
}

// distinctText differs for different keys, and looks like no number.
func distinctText(key rows.Key) string { return strconv.FormatBool(key.IsJSON)[:1] + key.Text }

// KeyPaths says where the rows of a table have each part of its key. A part that is computed has none.
func (in Relation) KeyPaths() (paths [][]string) {
	for _, part := range in.table.key {
		paths = append(paths, part.path)
	}
	return paths
}

// KeyedAt says anew where they have them, and what to call a part that has no path.
func (in Relation) KeyedAt(parts []Expr) Relation {
	in.table = &tabular{in.table.lowered, in.plan.keyParts(parts)}
	return in
}

// UnderKey gives the one row of a table with no key the key of a constant.
func (in Relation) UnderKey(stage string, constant Expr) Relation {
	return in.plan.tableOf(in.Schema, []keyPart{{}}, func() Table {
		return tables.MapKeys(in.table.lowered(), stage, func(rows.Key) rows.Key { return rows.KeyOf(*constant.constant) })
	})
}

// Retimed gives each row of a stream the event time of an expression, plus a lag. That is never earlier than its own, unless time stands still until the input ends.
func (in Relation) Retimed(stage string, at Expr, lag time.Duration) Relation {
	return in.Then(in.Schema, func(s Stream) Stream {
		return Stream(flow.AddStateless(flow.Stream[rows.Row](s), stage,
			func(instance *flow.Instance, batch flow.Batch[rows.Row], result *flow.Batch[rows.Row], _ flow.Output[rows.Row]) error {
				return flow.Each(instance, stage, batch, func(i int) error {
					t, err := at.Eval(batch.Values[i])
					if err == nil && t.IsNull() {
						err = fmt.Errorf("the time %s is null; leave such rows out with WHERE", at.Text)
					} else if err == nil {
						meta := batch.Meta[i]
						meta.Time = t.Time().Add(lag).UnixMilli()
						result.Add(batch.Values[i], meta)
					}
					return err
				})
			}))
	})
}
