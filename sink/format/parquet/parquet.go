// Package parquet is the Parquet format of the file and S3 sinks.
package parquet

import (
	"bufio"
	"errors"
	"io"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/internal/opaque"
	"github.com/sluice/sluice/sink/internal/rolling"
)

// New returns a format that writes the columns to files that end in ".parquet". Pages are compressed with
// Snappy unless the sink names a compression. Times are kept in microseconds, and text must be UTF-8.
func New[T any](columns ...format.Column[T]) format.Format[T] {
	list := opaque.UnwrapAll(columns)
	f := rolling.Format[T]{Container: rolling.Container{Extension: ".parquet"}}
	if f.Schema, f.Err = rolling.Schema("Parquet", list); f.Err == nil {
		f.Convert = newTable(list).convert
		f.Encode = func(dst []byte, value T) ([]byte, error) { return appendRow(dst, list, value) }
	}
	return opaque.Wrap[format.Format[T]](f)
}

type table struct {
	schema *pq.Schema
	fields []field
}

type field struct {
	kind rolling.Kind
	// present is the definition level of a value that is not null.
	present int
}

// inOrder keeps the columns as they were given, where a group would sort them by name.
type inOrder struct {
	pq.Group
	fields []pq.Field
}

func (g inOrder) Fields() []pq.Field { return g.fields }

var nodes = map[rolling.Kind]pq.Node{
	rolling.Text: pq.String(), rolling.Int: pq.Int(64), rolling.Float: pq.Leaf(pq.DoubleType),
	rolling.Bool: pq.Leaf(pq.BooleanType), rolling.Time: pq.Timestamp(pq.Microsecond),
}

func newTable[T any](columns []rolling.Column[T]) (t table) {
	root := inOrder{Group: pq.Group{}}
	for _, column := range columns {
		node, present := nodes[column.Kind], 0
		if column.Optional {
			node, present = pq.Optional(node), 1
		}
		root.Group[column.Name] = node
		root.fields = append(root.fields, pq.Group{column.Name: node}.Fields()...)
		t.fields = append(t.fields, field{column.Kind, present})
	}
	t.schema = pq.NewSchema("record", root)
	return t
}

var codecs = map[format.Compression]compress.Codec{"": &pq.Snappy, format.Gzip: &pq.Gzip, format.Zstd: &pq.Zstd}

// rowGroupBytes bounds the staged rows that go into one row group, which is built in memory.
const rowGroupBytes = 32 << 20

func (t table) convert(to io.Writer, staged io.Reader, compression string) error {
	// Plain values in version 1 pages are what every reader knows.
	out := pq.NewWriter(to, t.schema, pq.Compression(codecs[format.Compression(compression)]), pq.DataPageVersion(1), pq.DefaultEncoding(&pq.Plain))
	in := rowReader{from: bufio.NewReaderSize(staged, batchBytes), fields: t.fields}
	for grouped := 0; ; {
		rows, size, err := in.next()
		if errors.Is(err, io.EOF) {
			return out.Close()
		}
		if err == nil {
			_, err = out.WriteRows(rows)
		}
		grouped += size
		if err == nil && grouped >= rowGroupBytes {
			grouped, err = 0, out.Flush()
		}
		if err != nil {
			return err
		}
	}
}
