package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql"
)

// A queryResult gathers a query's rows as they are committed.
type queryResult struct {
	sql.Output
	columns []rows.Column
	// enough is called once no further row can be part of the answer.
	enough func()

	mu    sync.Mutex
	table map[rows.Key][]rows.Value
	// added are the rows of a stream that have not been handed on, and seen counts them all.
	added [][]rows.Value
	seen  int
}

func newQueryResult(out sql.Output, enough func()) *queryResult {
	columns, _ := out.Rows.Schema.Known()
	if out.IsSorted {
		columns = columns[:len(columns)-1]
	}
	return &queryResult{Output: out, columns: columns, enough: enough, table: map[rows.Key][]rows.Value{}}
}

// onlyGrows says that each row can be printed as it comes.
func (r *queryResult) onlyGrows() bool { return r.Changes == "" && !r.IsSorted }

func (r *queryResult) take(c plan.Collected) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen++
	switch {
	case c.Deletes:
		delete(r.table, c.Key)
	case r.Changes != "":
		r.table[c.Key] = c.Row
	case r.IsSorted || r.seen > r.Offset && (r.Limit < 0 || r.seen <= r.Offset+r.Limit):
		r.added = append(r.added, c.Row)
	}
	if r.hasAll() {
		r.enough()
	}
}

func (r *queryResult) hasAll() bool {
	return r.onlyGrows() && r.Limit >= 0 && r.seen >= r.Offset+r.Limit
}

func (r *queryResult) hasBegun() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen > 0
}

func (r *queryResult) isFull() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hasAll()
}

// rows gives the answer so far or, if that only grows, what is new in it.
func (r *queryResult) rows() [][]rows.Value {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.onlyGrows() {
		added := r.added
		r.added = nil
		return added
	}
	all := slices.AppendSeq(slices.Clone(r.added), maps.Values(r.table))
	slices.SortFunc(all, r.compare)
	if all = all[min(r.Offset, len(all)):]; r.Limit >= 0 {
		all = all[:min(r.Limit, len(all))]
	}
	return all
}

// compare settles by the columns what ORDER BY leaves open, so that each run prints the same.
func (r *queryResult) compare(a, b []rows.Value) (order int) {
	if r.IsSorted {
		order = strings.Compare(a[len(r.columns)].Text(), b[len(r.columns)].Text())
	}
	for i := 0; i < len(r.columns) && order == 0; i++ {
		var compares bool
		if order, compares = rows.Compare(a[i], b[i]); !compares {
			order = cmp.Or(cmp.Compare(a[i].Kind(), b[i].Kind()), strings.Compare(a[i].String(), b[i].String()))
		}
	}
	return order
}
