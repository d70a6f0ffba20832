// Package elasticsearch gives job files the sink that writes to Elasticsearch or OpenSearch.
package elasticsearch

import (
	"errors"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/elasticsearch"
)

// Sink is the sink elasticsearch.
func Sink() job.Component {
	return job.Component(build.Kind[build.Sink, keys]("elasticsearch", "Indexes, replaces or deletes documents in Elasticsearch or OpenSearch"))
}

type keys struct {
	URLs        []string         `key:"url,required" example:"http://localhost:9200" doc:"A node, or a list of them"`
	Index       string           `key:"index,required" example:"orders" doc:"An index, an alias or a data stream. {shop} in it is that field, and {ts|yyyy.MM.dd} a time in that pattern"`
	ID          build.Expression `key:"id" example:"id" unset:"a new document for each record, or a table's key" doc:"The document that the record replaces"`
	Delete      build.Expression `key:"delete" doc:"If true, the record deletes its document. It needs an id"`
	User        string           `key:"user" example:"sluice" unset:"the URL's" doc:"The account"`
	Password    string           `key:"password" example:"${PASSWORD}" unset:"the URL's" doc:"Needs no percent-encoding"`
	APIKey      string           `key:"api_key" doc:"In place of a user, in its encoded form"`
	TLS         *build.TLS       `key:"tls" unset:"the system's roots" doc:"For an https URL"`
	Markers     string           `key:"markers" default:"sluice-markers" doc:"The index of the markers"`
	BatchBytes  settings.Size    `key:"batch_bytes" default:"4MiB" doc:"The most in one request. A larger document goes alone"`
	Concurrency int              `key:"concurrency" max:"1000" default:"4" doc:"Requests in flight from all tasks of a process"`
	Timeout     time.Duration    `key:"timeout" default:"30s" doc:"For a request. Keep it below the index's gc_deletes"`
}

func (k *keys) config(s build.Scope) elasticsearch.Config {
	return elasticsearch.Config{
		URLs: k.URLs, User: k.User, Password: k.Password, APIKey: k.APIKey, TLS: k.TLS.Config(s.Builder), Index: place.ReplaceAllString(k.Index, "*"),
		Markers: k.Markers, BatchBytes: int64(k.BatchBytes), Concurrency: k.Concurrency, Timeout: k.Timeout,
	}
}

func (k *keys) BuildSink(s build.Scope) sink.Sink[rows.Row] {
	mapping := elasticsearch.Mapping[rows.Row]{Index: k.index(s)}
	if k.ID.IsSet() {
		mapping.ID = s.Name(&k.ID)
	}
	if k.Delete.IsSet() {
		mapping.Deletes = s.Condition(&k.Delete, build.FalseIfUnset)
	}
	return elasticsearch.New(k.config(s), s.JSONBodies(k), mapping)
}

func (k *keys) BuildTableSink(s build.Scope, key *plan.TableKey) sink.Sink[plan.Upsert] {
	s.OnlyWith("a stream, and these records are a table", &k.Delete)
	ofKey := func(get build.Getter[string]) func(plan.Upsert) (string, error) {
		if get == nil {
			return nil
		}
		return func(u plan.Upsert) (string, error) { return get(u.Key) }
	}
	mapping := elasticsearch.Mapping[plan.Upsert]{
		Index: ofKey(k.index(s.Next(key.Relation))), ID: ofKey(k.idOf(s, key)), Deletes: func(u plan.Upsert) (bool, error) { return u.Deletes, nil },
	}
	return elasticsearch.New(k.config(s), documents{s.JSONBodies(k).Encode}, mapping)
}

// documents writes the rows of upserts.
type documents struct{ encode build.Encoder }

func (d documents) Encode(dst []byte, u plan.Upsert) ([]byte, error) { return d.encode(dst, u.Row) }
func (d documents) Decode(data []byte, u *plan.Upsert) error         { return d.encode.Decode(data, &u.Row) }

var escapes = strings.NewReplacer(`\`, `\\`, "_", `\_`)

// idOf joins the parts of a key by underscores, and escapes those inside them so that no two keys have one id.
func (k *keys) idOf(s build.Scope, key *plan.TableKey) build.Getter[string] {
	if k.ID.IsSet() {
		id := s.Next(key.Relation).Name(&k.ID)
		if err := key.CheckUsed(); err != nil {
			s.Add(&k.ID, "id: %v", err)
		}
		return id
	}
	parts, err := key.Parts()
	if err != nil {
		s.Add(k, "the documents' ids are the table's key, so %v", err)
	}
	return func(r rows.Row) (string, error) {
		texts := []string{"1"} // for a table of one row
		for i, part := range parts {
			v, err := part.Eval(r)
			text, _ := v.AsText()
			switch {
			case err != nil:
				return "", err
			case len(parts) == 1 && text == "":
				return "", errors.New(`the table's key is null or empty, which no id can be; before the aggregate, filter such rows out or set a value, as in name ?? "unknown" or, in SQL, COALESCE(name, 'unknown')`)
			case v.IsNull():
				text = `\N`
			case len(parts) > 1:
				text = escapes.Replace(text)
			}
			texts = append(texts[:i], text)
		}
		return strings.Join(texts, "_"), nil
	}
}
