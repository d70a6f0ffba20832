package tables

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/feed"
	"github.com/sluice/sluice/internal/rows/govalue"
	"github.com/sluice/sluice/pipelines"
)

// A Feed is one message of a database's change feed.
type Feed struct{ message *feed.Message }

// Canal returns the codec that reads Canal's flat JSON. The zone is that of the database's times, which
// have none. It may be nil if no row has a [time.Time].
func Canal(zone *time.Location) codec.Codec[Feed] { return feedCodec{feed.Canal, zone} }

// Debezium returns the codec that reads Debezium's JSON, with or without its schema. The zone is as for [Canal].
func Debezium(zone *time.Location) codec.Codec[Feed] { return feedCodec{feed.Debezium, zone} }

type feedCodec struct {
	parse func(string) (*feed.Message, error)
	zone  *time.Location
}

func (c feedCodec) Decode(data []byte, into *Feed) (err error) {
	if into.message, err = c.parse(strings.TrimPrefix(string(data), "\uFEFF")); err == nil {
		into.message.Zone = c.zone
	}
	return err
}

func (feedCodec) Encode(dst []byte, _ Feed) ([]byte, error) {
	return dst, errors.New("a feed can only be read; to write one, use tables.AsDebezium")
}

// FromFeed makes a table of one that a feed has, such as "shop.orders", or "shop_*.orders_*" for its shards. With no name it is
// the feed's only table. Columns fill a V by the rules and tags of [encoding/json], and a string takes any column's text.
//
// A row whose key changes leaves its old key, and TRUNCATE deletes every row. Other DDL is counted, and passed over.
// Tables that come from one stream move together.
func FromFeed[K comparable, V any](in pipelines.Stream[Feed], name, table string, key func(V) K) Table[K, V] {
	from, wants, fill := flow.Stream[Feed](in), govalue.Wants(reflect.TypeFor[V]()), govalue.To(reflect.TypeFor[V]())
	if key == nil {
		from.Graph().Fail(name, errors.New("the key function is nil"))
	}
	reader := &feed.Reader[K, V]{
		Table: table, Key: func(row V) (K, error) { return key(row), nil },
		TypeOf: func(column string) (isWanted, isStructured bool) {
			kind, isWanted := wants(column)
			return isWanted, kind == rows.Object
		},
		Row: func(fields []rows.Field, zone *time.Location) (row V, err error) {
			for i, field := range fields {
				if kind, _ := wants(field.Name); kind != rows.Null && kind != rows.Object && kind != field.Value.Kind() {
					if fields[i].Value, err = rows.TypeOf(kind).Converter(zone)(field.Value); err != nil {
						return row, rows.Within("column "+field.Name, err)
					}
				}
			}
			err = fill(fields, reflect.ValueOf(&row).Elem())
			return row, err
		},
	}
	updates := feed.Add(from, name+" (feed)", reader, func(f *Feed) *feed.Message { return f.message })
	stamped := From(pipelines.Stream[feed.Update[K, V]](updates), name, Rows[K, feed.Update[K, V]]{Key: func(u feed.Update[K, V]) K { return u.Key }})
	return Map(stamped, name+" (rows)", func(_ K, u feed.Update[K, V]) (V, error) { return u.Row, nil }).WithVersion(table)
}

// AsDebezium returns the codec that writes the [Changes] of a table as Debezium's JSON, with no schema. Its rows
// must be JSON objects, and hold their keys if the feed is to be read as a table again.
func AsDebezium[K comparable, V any](table string) codec.Codec[codec.Change[K, V]] {
	return debeziumCodec[K, V]{table, govalue.From(reflect.TypeFor[V]())}
}

type debeziumCodec[K comparable, V any] struct {
	table    string
	fieldsOf func(reflect.Value) ([]rows.Field, error)
}

func (c debeziumCodec[K, V]) Encode(dst []byte, change codec.Change[K, V]) ([]byte, error) {
	before, beforeErr := c.object(change.Before)
	after, afterErr := c.object(change.After)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return dst, fmt.Errorf("the row: %w", err)
	}
	return rows.OfObject(feed.Envelope(c.table, before, after, change.Sequence)).AppendJSON(dst), nil
}

func (c debeziumCodec[K, V]) object(row *V) (rows.Value, error) {
	if row == nil {
		return rows.Nil(), nil
	}
	fields, err := c.fieldsOf(reflect.ValueOf(row).Elem())
	return rows.OfObject(fields), err
}

func (debeziumCodec[K, V]) Decode([]byte, *codec.Change[K, V]) error {
	return errors.New("this codec only writes; to read a feed, use tables.Debezium")
}
