// Package filetest is what the tests of the file and S3 sinks share.
package filetest

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	pq "github.com/parquet-go/parquet-go"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/format/parquet"
	"github.com/sluice/sluice/sink/sinktest"
)

// A Layout is one way to write the suite's records.
type Layout struct {
	Format      format.Format[sinktest.Record]
	Compression format.Compression
	Folders     []format.Folder[sinktest.Record]
}

var (
	columns = []format.Column[sinktest.Record]{
		format.Field("task", func(r sinktest.Record) string { return r.Task }),
		format.Field("number", func(r sinktest.Record) int { return r.Number }),
	}
	byTask = []format.Folder[sinktest.Record]{format.ByField("of", func(r sinktest.Record) (string, error) { return r.Task, nil })}

	// ByParity puts even and odd numbers in two folders.
	ByParity = format.ByField("odd", func(r sinktest.Record) (string, error) { return strconv.Itoa(r.Number % 2), nil })

	// Layouts covers every format and compression. Each keeps a task's records in one folder, and so in order.
	Layouts = map[string]Layout{
		"jsonl":   {Format: format.JSONLines[sinktest.Record]()},
		"txt.zst": {Format: format.Lines(codec.JSON[sinktest.Record]()), Compression: format.Zstd},
		"csv.gz":  {format.CSV(format.CSVConfig{}, columns...), format.Gzip, byTask},
		"parquet": {Format: parquet.New(columns...), Folders: byTask},
	}
)

// IsHidden reports whether readers pass over a path.
func IsHidden(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(level string) bool { return level[0] == '.' || level[0] == '_' })
}

// Decode reads a file as its name suggests.
func Decode(t testing.TB, name string, data []byte) (records []sinktest.Record) {
	t.Helper()
	var in io.Reader
	var err error
	switch path.Ext(name) {
	case ".gz":
		in, err = gzip.NewReader(bytes.NewReader(data))
	case ".zst":
		in, err = zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1))
	case ".csv":
		return decodeCSV(t, data)
	case ".parquet":
		rows, err := pq.Read[struct {
			Task   string `parquet:"task"`
			Number int    `parquet:"number"`
		}](bytes.NewReader(data), int64(len(data)))
		testkit.Must(t, err)
		for _, row := range rows {
			records = append(records, sinktest.Record{Task: row.Task, Number: row.Number})
		}
		return records
	default:
		for line := range bytes.Lines(data) {
			records = append(records, sinktest.Record{})
			testkit.Must(t, json.Unmarshal(line, &records[len(records)-1]))
		}
		return records
	}
	testkit.Must(t, err)
	data, err = io.ReadAll(in)
	testkit.Must(t, err)
	return Decode(t, strings.TrimSuffix(name, path.Ext(name)), data)
}

func decodeCSV(t testing.TB, data []byte) (records []sinktest.Record) {
	rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	testkit.Must(t, err)
	if len(rows) < 2 || !slices.Equal(rows[0], []string{"task", "number"}) {
		t.Fatalf("got %q, want a header and rows", rows)
	}
	for _, row := range rows[1:] {
		number, err := strconv.Atoi(row[1])
		testkit.Must(t, err)
		records = append(records, sinktest.Record{Task: row[0], Number: number})
	}
	return records
}
