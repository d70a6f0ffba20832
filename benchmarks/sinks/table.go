package main

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/sink/table"
)

// tableBatch is how many orders a plain loop puts in a transaction, about what a task's checkpoint has.
const tableBatch = 25_000

var orderColumns = []string{"id", "shop", "buyer", "sku", "qty", "cents", "currency", "status", "channel", "city", "ts"}

func orderRow(o orders.Order) []any {
	return []any{o.ID, o.Shop, o.User, o.SKU, o.Qty, o.Cents, o.Currency, o.Status, o.Channel, o.City, o.TS}
}

var inserting = table.Mapping[orders.Order]{Columns: []table.Column[orders.Order]{
	table.Text("id", func(o orders.Order) string { return o.ID }),
	table.Text("shop", func(o orders.Order) string { return o.Shop }),
	table.Text("buyer", func(o orders.Order) string { return o.User }),
	table.Text("sku", func(o orders.Order) string { return o.SKU }),
	table.Int("qty", func(o orders.Order) int { return o.Qty }),
	table.Int("cents", func(o orders.Order) int64 { return o.Cents }),
	table.Text("currency", func(o orders.Order) string { return o.Currency }),
	table.Text("status", func(o orders.Order) string { return o.Status }),
	table.Text("channel", func(o orders.Order) string { return o.Channel }),
	table.Text("city", func(o orders.Order) string { return o.City }),
	table.Int("ts", func(o orders.Order) int64 { return o.TS }),
}}

var upserting = table.Mapping[orders.Order]{Columns: inserting.Columns, Key: []string{"id"}}

// assignments sets every column but the key to what a format makes of its name.
func assignments(format string) string {
	var parts []string
	for _, name := range orderColumns[1:] {
		parts = append(parts, name+" = "+fmt.Sprintf(format, name))
	}
	return strings.Join(parts, ", ")
}

// tables are the places of a SQL database.
type tables struct{ db *sql.DB }

func (t tables) prepare(ctx context.Context, name string) error {
	_, err := t.db.ExecContext(ctx, "CREATE TABLE "+name+` (id varchar(32) PRIMARY KEY, shop varchar(32), buyer varchar(32), sku varchar(32), qty int,
		cents bigint, currency varchar(3), status varchar(16), channel varchar(16), city varchar(32), ts bigint)`)
	return err
}

func (t tables) collect(ctx context.Context, name string) (count int, err error) {
	if err = t.db.QueryRowContext(ctx, "SELECT count(*) FROM "+name).Scan(&count); err == nil {
		_, err = t.db.ExecContext(ctx, "DROP TABLE "+name)
	}
	return count, err
}
