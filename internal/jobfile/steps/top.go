package steps

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/operators"
)

type top struct {
	Name   string             `key:"name,required" example:"largest" doc:"Identifies its state in checkpoints"`
	Size   int                `key:"size,required" max:"100000" example:"3" doc:"How many records to keep. Each gets the field rank, from 1"`
	By     build.Expression   `key:"by,required" example:"cents" doc:"A number or a time. A record whose value is null is left out"`
	Order  string             `key:"order" oneof:"highest lowest" default:"highest" doc:"Which come first"`
	Key    []build.Expression `key:"key" example:"shop" unset:"one list for all records" doc:"Keeps a list for each of its values"`
	Window window             `key:"window,required" example:"{tumbling: 10s}" doc:"Sets the fields window_start and window_end"`
}

// A candidate is part of the stored format.
type candidate struct {
	Key    record.Key
	Score  string
	Record record.Record
}

func (t *top) BuildStep(in build.Stream, stage string) build.Stream {
	stage = stageOf(in.Scope, t, &t.Name, stage)
	in.NeedFinal(t)
	in.NeedFields(t) // a later version of the job may use any field of a saved record
	key, score := keyOf(in.Scope, t.Key, keysByType), build.Typed(in.Scope, &t.By, "a number or a time", t.score)
	candidates := operators.FlatMap(in.Records, stage+" (input)", func(r record.Record, emit func(candidate)) (err error) {
		c := candidate{Record: r}
		if c.Score, err = score(r); err != nil || c.Score == "" {
			return err
		}
		c.Key, err = key(r)
		emit(c)
		return err
	})
	keyed := operators.KeyBy(candidates, func(c candidate) record.Key { return c.Key })
	if t.Window.canBeLate() {
		keyed = build.WithLate(in.Scope, keyed, stage, func(c candidate) record.Record { return c.Record })
	}
	best := operators.TopN(t.Size, func(c candidate) string { return c.Score }).WithVersion(t.Order + " " + t.By.Meaning() + " " + meaningOf(t.Key))
	rows := operators.FlatMap(operators.Aggregate(keyed, stage, t.Window.windows(in.Scope), build.Aggregator(in.Scope, best)), stage+" (output)",
		func(result operators.Windowed[record.Key, []candidate], emit func(record.Record)) error {
			for i, c := range result.Value {
				emit(c.Record.With(appendWindow([]record.Field{{Name: "rank", Value: i + 1}}, &t.Window, result)...))
			}
			return nil
		})
	return build.Stream{Records: rows, Scope: in.With("rank").With(t.Window.names()...).Early(t.Window.isEarly())}
}

// score gives bytes that sort as the values do: the nearest float, and then what that loses of an integer.
func (t *top) score(value any) (string, bool) {
	if at, ok := value.(time.Time); ok {
		value = int(at.UnixMicro())
	}
	n, ok := record.AsFloat(value)
	if !ok {
		return "", value == nil
	}
	const sign = 1 << 63
	first, second := math.Float64bits(n)|sign, uint64(0)
	if n < 0 {
		first = ^math.Float64bits(n)
	}
	if whole, ok := record.AsInt(value); ok {
		second = uint64(whole) ^ sign
	}
	if t.Order == "lowest" {
		first, second = ^first, ^second
	}
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, first), second)), true
}
