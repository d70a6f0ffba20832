//go:build integration

package manual

import (
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/file"
)

func TestTheFileSource(t *testing.T) {
	type Order struct {
		ID    string
		Cents int64
	}
	p := jobWithFiles(t, first)
	testkit.Must(t, os.WriteFile("in/orders.csv", []byte("ID;Cents\nc;7\n"), 0o600))

	lines := file.Lines(file.Config{Path: "in/*.jsonl"}, codec.JSON[Order]())
	rows := file.CSV[Order](file.Config{Path: "in/*.csv", Delimiter: ';'})
	orders := pipelines.From(p, "orders", rows)

	var ofRows, ofLines strings.Builder
	pipelines.To(orders, "out", stdout.NewWriter(&ofRows, codec.JSON[Order]()))
	pipelines.To(pipelines.From(p, "lines", lines), "more", stdout.NewWriter(&ofLines, codec.JSON[Order]()))
	testkit.Must(t, p.Run(t.Context()))
	want(t, ofRows.String(), `{"ID":"c","Cents":7}`+"\n")
	want(t, ofLines.String(), `{"ID":"a","Cents":1250}`+"\n")
}
