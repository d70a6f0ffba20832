package sqlsink

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	"github.com/sluice/sluice/sink/internal/row"
)

// A Run is a stretch of records that one statement can write: they have one operation, and keep the same columns.
type Run struct {
	// Target has only the columns that the records give a value for.
	Target
	Op      row.Op
	Records [][]byte
	// Kept tells apart the runs that keep different columns. It is empty if they keep none.
	Kept string
	// Lacks, if set, is a kept column without which there can be no new row.
	Lacks *Column
}

// UpdatesFirst says that the run is one upsert, which must look for its row before it tries to insert one. A server
// checks the row to insert even if it then updates another, and the defaults of kept columns may fail that check.
// A longer run that fails so is sifted down to single records.
func (r Run) UpdatesFirst() bool { return r.Op == row.Upsert && r.Kept != "" && len(r.Records) == 1 }

// RefuseNewRow is the error for a record that would add a row, though it lacks a column.
func (r Run) RefuseNewRow() error {
	return Refuse(fmt.Errorf("the row is new, and has no value for column %s, which has no default", r.Lacks.Name))
}

// Runs cuts records into runs. Only a run of one record may have more than maxBytes.
func (t Target) Runs(records [][]byte, maxRecords, maxBytes int) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		var kept, next []byte
		for rest := records; len(rest) > 0; {
			kept = row.AppendKept(kept[:0], rest[0])
			run, count, size := t.newRun(row.OpOf(rest[0]), kept), 1, len(rest[0])
			single := run.Lacks != nil || len(run.Columns) == 0
			for ; !single && count < min(len(rest), maxRecords) && row.OpOf(rest[count]) == run.Op; count++ {
				size, next = size+len(rest[count]), row.AppendKept(next[:0], rest[count])
				if size > maxBytes || !bytes.Equal(kept, next) {
					break
				}
			}
			run.Records, rest = rest[:count], rest[count:]
			if !yield(run) {
				return
			}
		}
	}
}

func (t Target) newRun(op row.Op, kept []byte) Run {
	run := Run{Target: t, Op: op}
	if !slices.Contains(kept, 1) {
		return run
	}
	run.Kept, run.Columns = string(kept), nil
	for i := range t.Columns {
		switch column := &t.Columns[i]; {
		case kept[i] == 0:
			run.Columns = append(run.Columns, *column)
		case column.Required:
			run.Lacks = column
		}
	}
	return run
}
