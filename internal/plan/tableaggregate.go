package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
)

// CheckOnTable fails for a measure that cannot take a row back.
func (m Measure) CheckOnTable() error {
	if slices.Contains([]string{"first", "last", "quantile"}, m.Function) {
		return fmt.Errorf("%s() cannot follow rows that change; use min, max or a top step, or turn the table into a stream with a changes step", m.Function)
	}
	return nil
}

// aggregateTable gives a row for each group that has rows. Null is a group too.
func (in Relation) aggregateTable(stage string, g grouping, measures []Measure) Relation {
	g.key.takesNull = true
	contribute := contributions(g.key, measures, false)
	in.plan.offer(stage, g)
	return in.plan.tableOf(g.schema, columnParts(g.keyColumns), func() Table {
		terms := tables.Map(in.table.lowered(), stage+" (terms of rows)", func(_ rows.Key, r rows.Row) (contribution, error) { return contribute(r) })
		g.key.watchSaved(in.plan, stage)
		spec := together(measures, in.plan.Zone).Labelled(g.key.meaning()).Retracting(retracting(measures, in.plan.Zone))
		totals := tables.Aggregate(terms, stage, func(c contribution) rows.Key { return c.Key }, operators.Aggregator[contribution, []rows.Value](spec))
		tables.Serve(totals, stage)
		return tables.Map(totals, stage+" (fields)", g.rowOf)
	})
}

// watchSaved is [key.watch] for the stage of a table, which has its keys in their saved form.
func (k *key) watchSaved(p *Plan, stage string) {
	see := k.watcher(stage, p)
	flow.WatchKeys(p.graph, stage, func(saved string) {
		var key rows.Key
		if keyCodec.Decode(saved, &key) == nil {
			see(key)
		}
	})
}

var keyCodec, _ = state.NewKeyCodec[rows.Key]()

type retraction[R any] = aggregate.Retraction[contribution, R]

func retracting(measures []Measure, zone *time.Location) retraction[[]rows.Value] {
	fields := make([]aggregate.RetractingField[contribution, []rows.Value], len(measures))
	for i, m := range measures {
		given := aggregate.Among(m.retraction(i, zone), func(c *contribution) bool { return !c.Terms[i].IsNull() })
		fields[i] = aggregate.RetractingInto(given, func(results *[]rows.Value, result *rows.Value) {
			if result == nil {
				result = new(m.ofNothing())
			}
			*results = append(*results, *result)
		})
	}
	return aggregate.RetractingAll(fields)
}

// retraction takes the measure's place among the terms. An approximate count is exact, since a sketch cannot forget.
func (m Measure) retraction(index int, zone *time.Location) retraction[rows.Value] {
	ofCount := func(n int64) (rows.Value, error) { return rows.OfInt(n), nil }
	switch m.Function {
	case "sum", "avg":
		t, _ := m.tallied(index, zone)
		return retraction[rows.Value]{
			Term: func(w *state.Writer, c *contribution) error {
				valueCodec.Write(w, &c.Terms[index])
				_, err := plus(rows.Nil(), c.Terms[index]) // which refuses one that is too long
				return err
			},
			New: func(*int) aggregate.Tally[rows.Value] { return &scaledSums{tallied: &t} },
		}
	case "sum_distinct":
		return aggregate.Converted(aggregate.Members(func(c *contribution) (string, error) {
			key, err := distinctTerm(c.Terms[index])
			return key.Text, err
		}), func(texts []string) (rows.Value, error) {
			var all distinctSum
			for _, text := range texts {
				all.insert(rows.Key{Text: text, IsJSON: true})
			}
			return all.Sum, nil
		})
	case "min", "max":
		return m.extreme(index)
	case "count_distinct", "approx_count_distinct":
		return aggregate.Converted(aggregate.Distinct(func(c *contribution) (string, error) { return rows.KeyOf(c.Terms[index]).Text, nil }), ofCount)
	}
	return aggregate.Converted(aggregate.Counting[contribution](), ofCount)
}

// extreme counts the values that are texts, since those cannot be compared with the others.
func (m Measure) extreme(index int) retraction[rows.Value] {
	type found struct {
		best       rows.Value
		all, texts int64
	}
	ranking := aggregate.Ranking(1, func(c *contribution) (rank []byte, v rows.Value, _ error) {
		v = c.Terms[index]
		if rank = m.rank(v); m.Function == "max" {
			aggregate.Reverse(rank)
		}
		return rank, v, nil
	})
	texts := aggregate.Among(aggregate.Counting[contribution](), func(c *contribution) bool { return m.rank(c.Terms[index])[0] == textRank })
	return aggregate.Converted(aggregate.RetractingAll([]aggregate.RetractingField[contribution, found]{
		aggregate.RetractingInto(ranking, func(f *found, first []rows.Value) { f.best = first[0] }),
		aggregate.RetractingInto(aggregate.Counting[contribution](), func(f *found, n int64) { f.all = n }),
		aggregate.RetractingInto(texts, func(f *found, n *int64) { f.texts = *cmp.Or(n, new(int64)) }),
	}), func(f found) (rows.Value, error) {
		if f.texts > 0 && f.texts < f.all {
			return f.best, fmt.Errorf("%s(%s) cannot compare text with numbers, and a group has both; declare the column's type", m.Function, m.Argument.Text)
		}
		return f.best, nil
	})
}

// These begin a rank.
const scoreRank, textRank = 0, 1

// rank gives bytes that sort as the values do for min and max.
func (m Measure) rank(v rows.Value) []byte {
	if n, isNumber := rows.ParseNumber(v.Text()); isNumber && m.Argument.Type.IsJSON() {
		v = n
	}
	if score, isScored := scoreOf(v, false); isScored {
		return state.AppendOrderedText([]byte{scoreRank}, score)
	}
	return state.AppendOrderedText([]byte{textRank}, v.Text())
}

// scaledSums adds up the terms of each scale apart. So 1.005 that is taken back leaves no third place in the sum.
type scaledSums struct {
	*tallied
	sums []scaledSum
}

type scaledSum struct {
	// Scale is that of decimals, or one of the two below.
	Scale int
	Terms int64
	Sum   rows.Value
}

const integers, floats = -1, -2

var sumsCodec, _ = state.NewCodec[[]scaledSum]()

func (s *scaledSums) Write(w *state.Writer) { sumsCodec.Write(w, &s.sums) }
func (s *scaledSums) Read(r *state.Reader)  { sumsCodec.Read(r, &s.sums) }

func (s *scaledSums) Apply(term *state.Reader, weight int64, _ state.Owner) (err error) {
	var v rows.Value
	valueCodec.Read(term, &v)
	scale := integers
	if v.Kind() == rows.Float {
		scale, v = floats, v.AsDecimal()
	} else if v.Kind() == rows.Decimal {
		scale = v.Scale()
	}
	i, found := slices.BinarySearchFunc(s.sums, scale, func(sum scaledSum, scale int) int { return sum.Scale - scale })
	if !found {
		s.sums = slices.Insert(s.sums, i, scaledSum{Scale: scale, Sum: rows.OfDecimal(0, 0)})
	}
	sum := &s.sums[i]
	if sum.Terms += weight; weight > 0 {
		sum.Sum, err = rows.Add(sum.Sum, v)
	} else {
		sum.Sum, err = rows.Subtract(sum.Sum, v)
	}
	if sum.Terms == 0 {
		s.sums = slices.Delete(s.sums, i, i+1)
	}
	return err
}

func (s *scaledSums) Result(state.Owner) (_ rows.Value, err error) {
	var all tally
	for _, sum := range s.sums {
		if whole, fits := sum.Sum.AsInt(); sum.Scale == integers && fits {
			sum.Sum = rows.OfInt(whole)
		} else if sum.Scale == integers && s.kind == summing {
			return rows.Nil(), s.overflow()
		} else if f, _ := sum.Sum.AsFloat(); sum.Scale == floats {
			sum.Sum, err = rows.Finite(f)
		}
		if err == nil {
			all.value, err = plus(all.value, sum.Sum)
		}
		if err != nil {
			return rows.Nil(), err
		}
		all.whole += sum.Terms
	}
	if s.kind == summing {
		return all.value, nil
	}
	return s.result(all)
}

// A contender is a row of a table with its place. It is part of the stored format.
type contender struct {
	Group      rows.Key
	Score, Row string
}

// topOfTable keeps the rows that rank first as the table changes. Their key is their group and rank.
func (in Relation) topOfTable(stage string, t Top, k *key, schema *rows.Schema, rankSlot int) Relation {
	k.takesNull = true
	key := append(in.plan.keyParts(t.Key), keyPart{"rank", []string{"rank"}, rows.TypeOf(rows.Int)})
	return in.plan.tableOf(schema, key, func() Table {
		packer := in.Schema.Packer()
		contenders := tables.Map(in.table.lowered(), stage+" (contenders)", func(_ rows.Key, r rows.Row) (c contender, err error) {
			if c.Score, err = t.score(r); err == nil && c.Score != "" {
				c.Row = packer.Pack(r)
				c.Group, err = k.of(r)
			}
			return c, err
		})
		scored := tables.Filter(contenders, stage+" (scored)", func(c contender) (bool, error) { return c.Score != "", nil })
		k.watchSaved(in.plan, stage)
		best := tables.TopN(scored.WithVersion(t.meaning(k)+packer.String()), stage, func(c contender) rows.Key { return c.Group }, t.Size, func(c contender) string { return c.Score })
		ranked := tables.Map(best, stage+" (fields)", func(place tables.Ranked[rows.Key], c contender) (rows.Row, error) {
			r, err := packer.Unpack(c.Row)
			r.Schema, r.Values[rankSlot] = schema, rows.OfInt(place.Rank)
			return r, err
		})
		return tables.MapKeys(ranked, stage+" (places)", func(place tables.Ranked[rows.Key]) rows.Key {
			return keyOfValues(append(slices.Clip(k.values(place.Group)), rows.OfInt(place.Rank)))
		})
	})
}
