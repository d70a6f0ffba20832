// Package clickhouse writes records to a ClickHouse table over HTTP, exactly once.
//
// Each commit is one insert, with a token by which the table drops a repeat. With a key, rows go into a
// ReplacingMergeTree with versions that rise, so a repeat does no harm at all.
package clickhouse

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/connector/httpconn"
	"github.com/sluice/sluice/internal/connector/sqlconn"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/place"
	"github.com/sluice/sluice/sink/internal/row"
	"github.com/sluice/sluice/sink/table"
)

// Config says where the table is. URLs and Table are required.
type Config struct {
	// URLs are the HTTP ports of replicas, such as http://localhost:8123. One is used until it fails.
	URLs []string
	// User and Password replace those in the URLs.
	User, Password string
	// TLS defaults to verifying the server against the system's roots.
	TLS *tls.Config
	// Table is a name or database.name.
	Table string
	// Markers is the marker table, which is made if it is missing. The default is sluice_markers, in Table's database.
	Markers string
	// Zone is that of dates, and of text that has none. The default is UTC.
	Zone *time.Location
	// Timeout bounds each request, a minute by default.
	Timeout time.Duration
	// AtLeastOnce does without markers, and takes a table that cannot deduplicate. A crash may then repeat rows.
	AtLeastOnce bool
}

// New returns a sink that inserts each record. If the mapping has a key, the table must be a
// ReplacingMergeTree(version, deleted) that is ordered by it, and the sink fills those two columns.
func New[T any](config Config, mapping table.Mapping[T]) sink.Sink[T] {
	columns := make([]row.Column[T], len(mapping.Columns))
	for i, c := range mapping.Columns {
		columns[i] = row.Column[T](c)
	}
	var opOf func(T) (row.Op, error)
	if mapping.Op != nil {
		opOf = func(value T) (row.Op, error) {
			op, err := mapping.Op(value)
			return row.Op(op), err
		}
	}
	encoder, err := row.NewEncoder(columns, mapping.Key, opOf)
	s := &server{Config: config}
	if s.err = errors.Join(s.complete(), err); err == nil {
		s.layout = encoder.Layout
	}
	return typed[T]{s, encoder}
}

type typed[T any] struct {
	*server
	encoder *row.Encoder[T]
}

func (t typed[T]) Encode(dst []byte, value T) ([]byte, error) { return t.encoder.Encode(dst, value) }

func (s *server) complete() (err error) {
	s.Zone, s.Timeout = cmp.Or(s.Zone, time.UTC), cmp.Or(s.Timeout, time.Minute)
	const idleConnections = 16
	s.replicas, err = httpconn.ClusterConfig{URLs: s.URLs, User: s.User, Password: s.Password, TLS: s.TLS, Timeout: s.Timeout, Connections: idleConnections}.Connect("ClickHouse's HTTP port")
	if err != nil {
		return err
	} else if path := s.replicas.Addresses[0].Path; path != "" {
		return fmt.Errorf("the URL takes no path; name a database with its table, as in %s.%s", strings.TrimPrefix(path, "/"), s.Table)
	} else if s.Timeout < 0 {
		return errors.New("the timeout cannot be negative")
	}
	if s.table, err = sqlconn.ParseName(s.Table, "", quote); err == nil {
		s.markers, err = sqlconn.ParseName(cmp.Or(s.Markers, "sluice_markers"), s.table.Schema, quote)
	}
	return err
}

// Describe asks for one task, since each insert makes a part that the server must merge.
func (s *server) Describe() (sink.Info, error) {
	return sink.Info{Kind: "clickhouse", Target: place.On(s.Table, s.URLs...), ExactlyOnce: !s.AtLeastOnce, Interval: time.Second, Gathers: true, Timeout: s.Timeout}, s.err
}

func (s *server) marks(job sink.Job) bool { return !s.AtLeastOnce && !job.AtLeastOnce }

// Check creates nothing. It tries the right to insert with no rows.
func (s *server) Check(ctx context.Context, job sink.Job) error {
	if s.err != nil {
		return permanent(s.err)
	}
	defer s.replicas.Join()()
	t, err := s.describe(ctx, s.layout, s.marks(job))
	if err != nil {
		return err
	}
	const noDataToInsert = 108
	if _, err = s.post(ctx, t.statement, nil, nil, nil); codeOf(err) == noDataToInsert {
		return nil
	}
	return err
}
