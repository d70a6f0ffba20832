//go:build integration && linux

package chaos

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink/file"
)

func (j job) changes() string { return filepath.Join(j.Folder, "changes") }

// As a row, a message may delete its key, names the key of another row, and has a group.
func (m message) deletes() bool { return m.Number%7 == 0 }
func (m message) partner() int  { return int(m.Number / 7 % keys) }
func (m message) group() int    { return int(m.Number % 50) }

// addTables joins each key's latest message with its partner's, and totals the pairs by the partner's group.
func (j job) addTables(messages pipelines.Stream[message]) {
	type pair = tables.Pair[message, message]
	latest := tables.From(messages, "latest", tables.Rows[int, message]{
		Key: func(m message) int { return m.Key }, Version: func(m message) int64 { return m.Number }, Deletes: message.deletes,
	})
	pairs := tables.JoinOn(latest, latest, "pairs", operators.Inner, func(m message) (int, bool) { return m.partner(), true })
	groups := tables.Aggregate(pairs, "groups", func(p pair) int { return p.Right.group() }, operators.Several(
		operators.Into(operators.Count[pair](), func(t *total, n int64) { t.Count = n }),
		operators.Into(operators.Sum(func(p pair) int64 { return p.Left.Number }), func(t *total, n int64) { t.Sum = n }),
	))
	pipelines.To(tables.Changes(groups, "changed"), "changes", file.JSONLines[codec.Change[int, total]](file.Config{Path: j.changes(), RollAfter: j.RollAfter}))
}

func expectedGroups(stored map[rocketmq.Queue][]message) map[int]total {
	latest, groups := map[int]message{}, map[int]total{}
	for _, queue := range stored {
		for _, m := range queue {
			if m.Number > latest[m.Key].Number {
				latest[m.Key] = m
			}
		}
	}
	for _, m := range latest {
		if partner, found := latest[m.partner()]; found && !m.deletes() && !partner.deletes() {
			groups[partner.group()] = sum([]total{groups[partner.group()], {1, m.Number}})
		}
	}
	return groups
}

// publishedGroups replays the changes. One that does not begin where its key's last one ended shows a loss or a repeat.
func publishedGroups(t *testing.T, j job) (groups map[int]total, broken string) {
	changes := decodeLines[codec.Change[int, total]](t, j.changes())
	slices.SortFunc(changes, func(a, b codec.Change[int, total]) int { return cmp.Compare(a.Sequence, b.Sequence) })
	groups = map[int]total{}
	for _, c := range changes {
		if before := *cmp.Or(c.Before, new(total)); before != groups[c.Key] {
			broken = fmt.Sprintf("group %d was %+v, and then changed from %+v", c.Key, groups[c.Key], before)
		}
		delete(groups, c.Key)
		if c.After != nil {
			groups[c.Key] = *c.After
		}
	}
	return groups, broken
}
