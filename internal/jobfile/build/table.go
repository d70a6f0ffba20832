package build

import (
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/feed"
)

// TableKeys are the keys that make a source a table.
type TableKeys struct {
	Key      []Expression  `key:"key" unset:"it is a stream" doc:"Makes it a table of the latest row of each key"`
	Version  Expression    `key:"version" unset:"the later event time, and then the later offset" doc:"A whole number or a time that says which row is the latest"`
	Table    string        `key:"table" unset:"the feed's only one" doc:"For Canal and Debezium: the table to take, such as shop.orders, or a pattern with * for its shards"`
	Lifetime time.Duration `key:"lifetime" unset:"for ever" doc:"Deletes a row after so much event time without a change"`
}

// Feeds has the reader of each format that is a change feed.
var Feeds = map[string]func(string) (*feed.Message, error){"canal": feed.Canal, "debezium": feed.Debezium}

// A FeedInput is a source whose rows are the text of a change feed's messages.
type FeedInput struct {
	Format string
	// Schema is that of the table's rows.
	Schema *rows.Schema
	// Read names what is read, so that sources with the same can share it. Their Settings must then be equal.
	Read, Settings string
}

type sharedFeed struct {
	plan.Feed
	settings string
}

func (s Scope) planTable(t *TableKeys) plan.TableKeys {
	planned := plan.TableKeys{Lifetime: t.Lifetime}
	for i := range t.Key {
		planned.Key = append(planned.Key, s.Expect(&t.Key[i], &t.Key[i], plan.Scalars, "text, a number, a time, true or false"))
	}
	if t.Version.IsSet() {
		planned.Version = new(s.Expect(&t.Version, &t.Version, plan.Times|plan.KindsOf(rows.Int, rows.Decimal, rows.Text), "a whole number or a time"))
	}
	return planned
}

// asTable leaves a source with no key a stream.
func (s Scope) asTable(t *TableKeys, stage string) Scope {
	if t == nil {
		return s
	}
	s.OnlyWith("format: canal or debezium", &t.Table)
	if len(t.Key) == 0 {
		s.OnlyWith("key", &t.Version, &t.Lifetime)
		return s
	}
	s.RefuseBytes(&t.Key)
	return s.Next(s.Rows.AsTable(stage, s.planTable(t)))
}

// fromFeed reads a feed once for all its tables, so that they move together. A broadcast table is loaded first, so it cannot share.
func (b *Builder) fromFeed(input Input, stage string, mayShare bool, read func() Scope) Scope {
	t, format := input.Table, input.Feed.Format
	if len(t.Key) == 0 {
		b.Add(&t.Key, "format: %s needs key, which names the columns of the table's primary key", format)
	}
	b.OnlyWith("other formats, since a change feed has an order of its own", &t.Version)
	shared, found := b.feeds[input.Feed.Read]
	if !found || !mayShare {
		shared = sharedFeed{read().Rows.AsFeed(stage, Feeds[format]), input.Feed.Settings}
	} else if shared.settings != input.Feed.Settings {
		b.Add(&t.Key, "another source reads the same feed with other settings; only table, key, columns and lifetime may differ, unless it has a group of its own")
	}
	if !found && mayShare {
		if b.feeds == nil {
			b.feeds = map[string]sharedFeed{}
		}
		b.feeds[input.Feed.Read] = shared
	}
	b.Plan.NoteTypes(input.Feed.Schema)
	b.watchFields(input.Feed.Schema, stage)
	s := Scope{Builder: b, Rows: b.Plan.Detached(input.Feed.Schema)}
	return s.Next(shared.Table(stage, t.Table, input.Feed.Schema, s.planTable(t)))
}
