package postgres_test

import (
	"context"
	"strings"

	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/postgres"
	"github.com/sluice/sluice/sink/table"
	"github.com/sluice/sluice/source/file"
)

// This needs a database with the table:
//
//	CREATE TABLE prices (shop text PRIMARY KEY, cents bigint)
func Example() {
	type order struct {
		Shop  string
		Cents int
	}
	input := file.CSV[order](file.Config{Path: "-", Stdin: strings.NewReader("shop,cents\ntea,300\ncake,450")})
	prices := postgres.New(postgres.Config{URL: "postgres://sluice@localhost/shop", Table: "prices"}, table.Mapping[order]{
		Columns: []table.Column[order]{
			table.Text("shop", func(o order) string { return o.Shop }),
			table.Int("cents", func(o order) int { return o.Cents }),
		},
		Key: []string{"shop"},
	})

	p := pipelines.New(pipelines.Config{Name: "prices"})
	pipelines.To(pipelines.From(p, "orders", input), "out", prices)
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
}
