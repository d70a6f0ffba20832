//go:build integration

package manual

import (
	"context"
	"errors"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/sourcetest"
)

// A numberedTable stands for the reader's database.
type numberedTable[T any] []T

func (table numberedTable[T]) rowsFrom(id int64, limit int) (rows []source.Record[T]) {
	for ; id < int64(len(table)) && len(rows) < limit; id++ {
		rows = append(rows, source.Record[T]{Offset: id, Value: table[id]})
	}
	return rows
}

func TestASourceAndASinkFromFunctions(t *testing.T) {
	t.Chdir(t.TempDir())
	table := numberedTable[Order]{first, {ID: "free"}, second}
	var charged []string
	charge := func(_ context.Context, o Order) error {
		charged = append(charged, o.ID)
		return nil
	}

	rows := source.Poll(source.PollConfig{Input: "table orders", Bounded: true},
		func(_ context.Context, from int64) ([]source.Record[Order], error) {
			return table.rowsFrom(from, 1000), nil // WHERE id >= from ORDER BY id LIMIT 1000
		})

	payments := sink.Func(codec.JSON[Order](), func(ctx context.Context, o Order) error {
		if o.Cents <= 0 {
			return sink.Refuse(errors.New("there is nothing to charge"))
		}
		return charge(ctx, o)
	})

	p := pipelines.New(pipelines.Config{Name: "shown", SkipBadRecords: true})
	pipelines.To(pipelines.From(p, "orders", rows), "payments", payments)
	testkit.Must(t, p.Run(t.Context()))
	want(t, charged, []string{"a", "b"})
}

func newSourceHolding(_ *testing.T, records []sourcetest.Record) source.Source[sourcetest.Record] {
	return source.Poll(source.PollConfig{Input: "table", Bounded: true}, func(_ context.Context, from int64) ([]source.Record[sourcetest.Record], error) {
		return numberedTable[sourcetest.Record](records).rowsFrom(from, 100), nil
	})
}

func TestSourceConformance(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T, records []sourcetest.Record) sourcetest.Target {
		return sourcetest.Target{Source: newSourceHolding(t, records)}
	})
}
