package mysql_test

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/mysql"
	"github.com/sluice/sluice/sink/table"
	"github.com/sluice/sluice/source/file"
)

// This needs a database with the table:
//
//	CREATE TABLE visits (page text, seen datetime(3))
func Example() {
	config := mysql.Config{URL: "mysql://sluice@localhost/site", Password: os.Getenv("MYSQL_PASSWORD"), Table: "visits", Zone: time.FixedZone("China", 8*3600)}
	visits := mysql.New(config, table.Mapping[string]{Columns: []table.Column[string]{
		table.Text("page", strings.ToLower),
		table.Time("seen", func(string) time.Time { return time.Now() }),
	}})

	p := pipelines.New(pipelines.Config{Name: "visits"})
	pipelines.To(pipelines.From(p, "pages", file.Lines(file.Config{Path: "-"}, codec.String())), "out", visits)
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
}
