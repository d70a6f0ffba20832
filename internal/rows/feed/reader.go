package feed

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/table"
	"github.com/sluice/sluice/internal/rows"
)

// A Reader gives the updates that messages make to one table. It is safe for concurrent use.
type Reader[K comparable, V any] struct {
	// Table is a name, with as much before it as it takes to be clear, or a pattern with *. Empty means the feed's only table.
	Table string
	// TypeOf says whether a column is wanted, and whether as a structure if it is JSON.
	TypeOf func(column string) (isWanted, isStructured bool)
	// Row makes one of the wanted columns.
	Row func([]rows.Field, *time.Location) (V, error)
	Key func(V) (K, error)
	// OwnKey, if set, takes the place of Key for the changes that a job has written.
	OwnKey func(V) (K, error)
	// KeyColumns are those that Key uses, if they are known.
	KeyColumns []string

	// isSeen says that the table has had a message. Until then, others has the tables that have.
	isSeen atomic.Bool
	others sync.Map
	first  atomic.Pointer[string]
}

// An Update sets a key's row, unless its stamp says that it does something else.
type Update[K comparable, V any] struct {
	Key   K
	Row   V
	Stamp table.Stamp
}

// Stamped implements [table.Stamper].
func (u Update[K, V]) Stamped() table.Stamp { return u.Stamp }

// Add adds a stage that reads messages. One with a row that does not fit is a bad record, and changes nothing.
func Add[T any, K comparable, V any](from flow.Stream[T], name string, r *Reader[K, V], messageOf func(*T) *Message) flow.Stream[Update[K, V]] {
	from.Graph().Fail(name, r.check())
	return flow.AddStateless(from, name, func(in *flow.Instance, batch flow.Batch[T], result *flow.Batch[Update[K, V]], _ flow.Output[Update[K, V]]) error {
		whole := 0
		defer func() { result.Truncate(whole) }()
		return flow.Each(in, name, batch, func(i int) error {
			result.Truncate(whole)
			m := messageOf(&batch.Values[i])
			isOwn, err := r.isOwn(m)
			r.noteTable(in, name, m, isOwn)
			if isOwn && m.Kind == Definition {
				in.NoteDefinition(name, m.Statement, batch.Meta[i])
			} else if isOwn {
				err = r.read(m, func(u Update[K, V]) { result.Add(u, batch.Meta[i].Child(len(result.Values)-whole)) })
			}
			if err == nil {
				whole = len(result.Values)
			}
			return err
		})
	})
}

// noteTable names the tables that are passed over, since a misspelt name would otherwise give an empty table and no word.
func (r *Reader[K, V]) noteTable(in *flow.Instance, stage string, m *Message, isOwn bool) {
	if m.Kind != Changes || r.isSeen.Load() {
		return
	} else if isOwn {
		r.isSeen.Store(true)
		r.others.Clear()
	} else if _, isNoted := r.others.LoadOrStore(m.Table, true); !isNoted {
		in.NoteOtherTable(stage, r.Table, m.Table)
	}
}

// checkKey refuses a key that is only a part of the primary key.
func (r *Reader[K, V]) checkKey(m *Message) error {
	if len(r.KeyColumns) == 0 || len(m.primaryKey) <= len(r.KeyColumns) {
		return nil
	}
	var names []string
	for _, name := range m.primaryKey {
		names = append(names, name.Text())
	}
	if slices.ContainsFunc(r.KeyColumns, func(column string) bool { return !slices.Contains(names, column) }) {
		return nil // It is another unique key.
	}
	return fmt.Errorf("the key is only a part of the primary key of %s, so rows would overwrite each other; set key: [%.200s]", m.Table, strings.Join(names, ", "))
}

func (r *Reader[K, V]) check() error {
	if _, err := path.Match(r.Table, ""); err != nil || strings.ContainsAny(r.Table, ",，` ") {
		return fmt.Errorf("the table is %q; write one name such as shop.orders, or a pattern such as shop_*.orders_*", r.Table)
	}
	return nil
}

func (r *Reader[K, V]) isPattern() bool { return strings.ContainsAny(r.Table, "*?[") }

func (r *Reader[K, V]) matches(name string) bool {
	for rest, more := name, true; more; _, rest, more = strings.Cut(rest, ".") {
		if matches, _ := path.Match(r.Table, rest); matches || r.Table == "" {
			return true
		}
	}
	// PostgreSQL's tables are also known by their database, without their schema.
	parts := strings.Split(name, ".")
	return len(parts) == 3 && r.Table == parts[0]+"."+parts[2]
}

// isOwn says whether a message is about the table. Rows of two tables would overwrite each other, so it takes a pattern to ask for that.
func (r *Reader[K, V]) isOwn(m *Message) (bool, error) {
	if m.Kind == Nothing || !r.matches(m.Table) {
		return false, nil
	} else if m.Kind == Definition || r.isPattern() {
		return true, nil
	}
	if r.first.Load() == nil {
		r.first.CompareAndSwap(nil, new(m.Table))
	}
	if first := *r.first.Load(); first != m.Table {
		return false, fmt.Errorf("the feed has the tables %q and %q; name one in full as the table", first, m.Table)
	}
	return true, nil
}

// read takes a message that is the table's own.
func (r *Reader[K, V]) read(m *Message, emit func(Update[K, V])) error {
	if m.Kind == Truncation && r.isPattern() {
		return fmt.Errorf("%s was truncated, and its rows cannot be told from the others of %s; reset the job, and read the tables again", m.Table, r.Table)
	} else if m.Kind == Truncation {
		emit(Update[K, V]{Stamp: table.Stamp{Truncates: true, Version: m.version}})
	}
	if err := r.checkKey(m); err != nil {
		return err
	}
	for i, c := range m.changes {
		if err := r.readChange(m, c, emit); err != nil && len(m.changes) > 1 {
			return fmt.Errorf("row %d of the message: %w", i+1, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader[K, V]) readChange(m *Message, c change, emit func(Update[K, V])) error {
	if c.after == nil {
		deletion, err := r.update(m, c.before)
		deletion.Stamp.Deletes = true
		emit(deletion)
		return err
	}
	next, err := r.update(m, c.after)
	if err != nil {
		return err
	}
	// What the row was like is no fault of this change, so a value that did not fit then is passed over.
	if c.before != nil {
		old, err := r.update(m, c.before)
		if err != nil {
			old, err = r.update(m, r.fitting(m, c))
		}
		if err == nil && old.Key != next.Key {
			old.Stamp.Deletes, old.Stamp.Version.Moves = true, true
			emit(old)
		}
	}
	emit(next)
	return nil
}

// fitting gives the row after a change, with each earlier value that fits.
func (r *Reader[K, V]) fitting(m *Message, c change) []rows.Field {
	fields := c.after
	for _, old := range c.before {
		tried := overlaid(fields, []rows.Field{old})
		if _, err := r.update(m, tried); err == nil {
			fields = tried
		}
	}
	return fields
}

func (r *Reader[K, V]) update(m *Message, raw []rows.Field) (u Update[K, V], err error) {
	fields := make([]rows.Field, 0, len(raw))
	for _, field := range raw {
		isWanted, isStructured := r.TypeOf(field.Name)
		if !isWanted {
			continue
		}
		if !field.Value.IsNull() {
			var isJSON bool
			if field.Value, isJSON, err = m.valueOf(field.Name, field.Value); err == nil && isJSON && isStructured {
				field.Value, err = rows.Parse(field.Value.Text())
			}
		}
		if err != nil {
			return u, fmt.Errorf("column %s: %w", field.Name, err)
		}
		fields = append(fields, field)
	}
	switch u.Row, err = r.Row(fields, m.Zone); {
	case err != nil && m.isBare:
		err = fmt.Errorf("%w; if Debezium has written a decimal as Base64, turn its schemas on or set decimal.handling.mode=string", err)
	case err != nil:
	case m.isOurs && r.OwnKey != nil:
		u.Key, err = r.OwnKey(u.Row)
	default:
		u.Key, err = r.Key(u.Row)
	}
	u.Stamp.Version = m.version
	return u, err
}
