// Package elasticsearch writes documents to Elasticsearch or OpenSearch, exactly once.
//
// Every document has an id, its own or one made from its place in a checkpoint, so a repeated commit adds none.
// A commit that is complete raises the task's marker, and is never sent again.
package elasticsearch

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/place"
)

// Config says where documents go. URLs and Index are required.
type Config struct {
	// URLs are those of nodes, such as https://localhost:9200. One is used until it fails.
	URLs []string
	// User and Password replace those in the URLs. APIKey is the encoded form, and takes their place.
	User, Password, APIKey string
	// TLS defaults to verifying the server against the system's roots.
	TLS *tls.Config
	// Index is an index, an alias or a data stream. If records choose, it is a pattern such as orders-* that their choice must match.
	Index string
	// Markers is the index of the markers, sluice-markers by default.
	Markers string
	// BatchBytes bounds a request, at 4 MiB by default. A larger document goes alone.
	BatchBytes int64
	// Concurrency bounds the requests in flight from all the tasks of a process, 4 by default.
	Concurrency int
	// Timeout bounds a request, 30 s by default. Keep it below the index's gc_deletes, which is 60 s.
	Timeout time.Duration
}

// A Mapping says what each record does. Any function may be nil. They are called concurrently, and an error marks the record as bad.
type Mapping[T any] struct {
	// Index chooses the record's.
	Index func(T) (string, error)
	// ID makes the record replace the document that has it. Without it each record is a new document.
	ID func(T) (string, error)
	// Deletes picks out the records that delete their document. It needs an ID.
	Deletes func(T) (bool, error)
}

// New returns a sink whose codec writes each document as a JSON object on one line.
func New[T any](config Config, documents codec.Codec[T], mapping Mapping[T]) sink.Sink[T] {
	c := newCluster(config)
	switch {
	case c.err != nil:
	case documents == nil:
		c.err = errors.New("the sink needs a codec")
	case mapping.Deletes != nil && mapping.ID == nil:
		c.err = errors.New("a document is deleted by its id; give the sink one")
	case mapping.Index == nil:
		c.err = checkIndex(config.Index)
	}
	return &typed[T]{c, documents, mapping}
}

// Table returns the sink that keeps an index in step with a table, with a document for each row. Keys that differ must have ids that do.
func Table[K comparable, V any](config Config, rows codec.Codec[V], id func(K) string) sink.Sink[codec.Upsert[K, V]] {
	mapping := Mapping[codec.Upsert[K, V]]{Deletes: func(u codec.Upsert[K, V]) (bool, error) { return u.Deletes, nil }}
	if id != nil {
		mapping.ID = func(u codec.Upsert[K, V]) (string, error) { return id(u.Key), nil }
	}
	if rows == nil {
		return New(config, nil, mapping)
	}
	return New(config, rowCodec[K, V]{rows}, mapping)
}

type rowCodec[K comparable, V any] struct{ rows codec.Codec[V] }

func (c rowCodec[K, V]) Encode(dst []byte, u codec.Upsert[K, V]) ([]byte, error) {
	return c.rows.Encode(dst, u.Row)
}

func (c rowCodec[K, V]) Decode(data []byte, u *codec.Upsert[K, V]) error {
	return c.rows.Decode(data, &u.Row)
}

type typed[T any] struct {
	*cluster
	documents codec.Codec[T]
	mapping   Mapping[T]
}

// Describe asks for one task if records name their documents, so that no task's replay can undo another's later write.
func (s *typed[T]) Describe() (sink.Info, error) {
	return sink.Info{Kind: "elasticsearch", Target: place.On(s.Index, s.URLs...), ExactlyOnce: true, Interval: time.Second, Gathers: s.mapping.ID != nil, Timeout: s.Timeout}, s.err
}

func (s *typed[T]) Encode(dst []byte, value T) ([]byte, error) {
	a, err := s.actionOf(value)
	if err != nil {
		return dst, err
	}
	out := a.append(dst)
	if a.op == remove {
		return out, nil
	}
	start := len(out)
	if out, err = s.documents.Encode(out, value); err != nil {
		return dst, err
	}
	// A line break would be taken for the start of another action.
	if document := out[start:]; !bytes.HasPrefix(document, []byte("{")) || bytes.IndexByte(document, '\n') >= 0 {
		return dst, fmt.Errorf("a document must be a JSON object on one line, and this is %.60q", document)
	}
	return out, nil
}

func (s *typed[T]) actionOf(value T) (a action, err error) {
	a.op = create
	if s.mapping.Index != nil {
		index, err := s.mapping.Index(value)
		if err = cmp.Or(err, s.checkChoice(index)); err != nil {
			return a, err
		}
		a.index = []byte(index)
	}
	if s.mapping.ID == nil {
		return a, nil
	}
	id, err := s.mapping.ID(value)
	if err = cmp.Or(err, checkID(id)); err != nil {
		return a, err
	}
	a.op, a.id = replace, []byte(id)
	if s.mapping.Deletes == nil {
		return a, nil
	}
	deletes, err := s.mapping.Deletes(value)
	if deletes {
		a.op = remove
	}
	return a, err
}
