package plan

import (
	"time"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
)

// Deduplicate drops a row whose key has been seen within some event time.
func (in Relation) Deduplicate(stage string, by []Expr, within time.Duration) Relation {
	// No row is late here, but a job that waits for event time in no other step may still name a sink for them.
	const canBeLate = true
	in.plan.note(stage, bounded, "each key for "+within.String())
	k := keyBy(by)
	keyed := in.keyed(stage, k, rows.Row.Passing, canBeLate)
	return in.Then(in.Schema, func(Stream) Stream {
		k.watch(stage, in.plan)
		return operators.Map(operators.Deduplicate(keyed(), stage, within), stage+" (output)",
			func(k keyedRecord) (rows.Row, error) { return in.Schema.FromRecord(k.Record) })
	})
}
