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
// A column that has the name of a folder, as in shop=north, is left to that folder, where readers find it.
func New[T any](columns ...format.Column[T]) format.Format[T] {
	list := opaque.UnwrapAll(columns)
	f := rolling.Format[T]{Container: rolling.Container{Extension: ".parquet"}}
	f.Schema, f.Err = rolling.Schema("Parquet", list)
	if f.Err == nil {
		f.Err = sizeDecimals(list)
	}
	if f.Err == nil {
		f.Convert = newTable(list).convert
		f.Encode = func(dst []byte, value T) ([]byte, error) { return appendRow(dst, list, value) }
		f.InFolders = func(names []string) (func(string, T) error, error) { return inFolders(list, names) }
	}
	return opaque.Wrap[format.Format[T]](f)
}

// A table has a field for each staged cell.
type table []field

type field struct {
	name string
	kind rolling.Kind
	// present is the definition level of a value that is not null.
	present int
	// These are for a decimal.
	precision, scale, bytes int
	// inFolder says that the file leaves the field out.
	inFolder bool
}

// inOrder keeps the columns as they were given, where a group would sort them by name.
type inOrder struct {
	pq.Group
	fields []pq.Field
}

func (g inOrder) Fields() []pq.Field { return g.fields }

var nodes = map[rolling.Kind]pq.Node{
	rolling.Text: pq.String(), rolling.Int: pq.Int(64), rolling.Float: pq.Leaf(pq.DoubleType),
	rolling.Bool: pq.Leaf(pq.BooleanType), rolling.Time: pq.Timestamp(pq.Microsecond), rolling.Date: pq.Date(), rolling.Bytes: pq.Leaf(pq.ByteArrayType),
}

func newTable[T any](columns []rolling.Column[T]) (t table) {
	for _, c := range columns {
		f := field{name: c.Name, kind: c.Kind, precision: c.Precision, scale: c.Scale, bytes: decimalBytes(c.Precision)}
		if c.Optional {
			f.present = 1
		}
		t = append(t, f)
	}
	return t
}

func schemaOf(fields []field) *pq.Schema {
	root := inOrder{Group: pq.Group{}}
	for _, f := range fields {
		if f.inFolder {
			continue
		}
		node := nodes[f.kind]
		if f.kind == rolling.Decimal {
			node = decimalNode(f)
		}
		if f.present > 0 {
			node = pq.Optional(node)
		}
		root.Group[f.name] = node
		root.fields = append(root.fields, pq.Group{f.name: node}.Fields()...)
	}
	return pq.NewSchema("record", root)
}

var codecs = map[format.Compression]compress.Codec{"": &pq.Snappy, format.Gzip: &pq.Gzip, format.Zstd: &pq.Zstd}

// rowGroupBytes bounds the staged rows that go into one row group, which is built in memory.
const rowGroupBytes = 32 << 20

func (t table) convert(to io.Writer, staged io.Reader, compression, folder string) error {
	from, fields := bufio.NewReaderSize(staged, batchBytes), t
	if first, err := from.Peek(5); err == nil && first[4]&folderChecked != 0 {
		fields = fieldsIn(folder, t)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	// Plain values in version 1 pages are what every reader knows.
	out := pq.NewWriter(to, schemaOf(fields), pq.Compression(codecs[format.Compression(compression)]), pq.DataPageVersion(1), pq.DefaultEncoding(&pq.Plain))
	in := rowReader{from: from, fields: fields}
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
