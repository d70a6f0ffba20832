package steps

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/connector/redisconn"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/redis"
)

type lookup struct {
	Redis struct {
		URL  string `key:"url,required" example:"${REDIS:-redis://127.0.0.1:6379/0}" doc:"As for the checkpoint store"`
		Type string `key:"type" example:"hash" oneof:"json text hash" default:"json" doc:"A string that holds JSON, any string, or a hash"`
	} `key:"redis,required" doc:"Where to look"`
	Key         build.Expression `key:"key,required" example:"'\"shop:\" + shop'" doc:"The key to read. Null finds nothing"`
	As          string           `key:"as,required" example:"details" doc:"The field that gets the value, or null if there is none"`
	CacheSize   int              `key:"cache_size" default:"10000" doc:"How many keys a worker remembers"`
	CacheFor    time.Duration    `key:"cache_for" default:"1m" doc:"How long it remembers one, found or not"`
	Concurrency int              `key:"concurrency" max:"10000" default:"32" doc:"Reads under way on one worker"`
	Timeout     time.Duration    `key:"timeout" default:"10s" doc:"For one read, which is then tried again"`
}

type wanting struct {
	Key    string
	Record rows.Row
}

func (*lookup) Advice(key string) string {
	if slices.Contains([]string{"mysql", "postgres", "http", "file", "pull"}, key) {
		return "a lookup reads only Redis; load the values into it, or pair the records with those of a topic or a file in a join step with latest: {}"
	}
	return ""
}

func (l *lookup) BuildStep(in build.Scope, stage string) build.Scope {
	in.RefuseBytes(l)
	target, err := redisconn.ParseForDeadlines(l.Redis.URL)
	if err != nil {
		in.Add(&l.Redis.URL, "%v", err)
	}
	key := in.Text(&l.Key)
	config := operators.LookupConfig{Calls: operators.Calls{Concurrency: l.Concurrency}, CacheSize: l.CacheSize, CacheFor: l.CacheFor}
	if in.Given(&l.Timeout) { // The default gives way to a source's own timeout.
		config.Timeout = l.Timeout
	}
	schema, slots := in.Rows.Schema.With(rows.Column{Name: l.As})
	return in.Next(in.Rows.Then(schema, func(s plan.Stream) plan.Stream {
		wanted := operators.Map(s, stage+" (input)", func(r rows.Row) (wanting, error) {
			k, err := key(r)
			return wanting{k, r}, err
		})
		found := operators.Lookup(wanted, stage, config, func(w wanting) string { return w.Key }, l.fetch(target))
		return operators.Map(found, stage+" (output)", func(j operators.Joined[wanting, rows.Value]) (rows.Row, error) {
			r := schema.Copy(j.Left.Record)
			r.Values[slots[0]] = j.Right
			return r, nil
		})
	}))
}

func (l *lookup) fetch(target redisconn.Target) operators.Fetch[string, rows.Value] {
	// Connecting waits for the first record, since a job that is only checked must touch no server.
	client := sync.OnceValue(target.Connect)
	read := func(ctx context.Context, key string) (rows.Value, bool, error) {
		if l.Redis.Type == "hash" {
			fields, found, err := redis.Hash(client(), "")(ctx, key)
			return rows.OfTextMap(fields), found, err
		}
		text, found, err := redis.Get(client(), "", codec.String())(ctx, key)
		if !found || l.Redis.Type == "text" {
			return rows.OfText(text), found, err
		}
		value, err := rows.Parse(text)
		if err != nil {
			err = fmt.Errorf("the Redis key %q is %w; set type: text to take it as it is", key, err)
		}
		return value, true, err
	}
	return func(ctx context.Context, key string) (rows.Value, bool, error) {
		if key == "" {
			return rows.Nil(), false, nil
		}
		value, found, err := read(ctx, key)
		if err != nil {
			return rows.Nil(), false, redacted{err, target.Redact(err)}
		} else if !found {
			value = rows.Nil()
		}
		return value, found, nil
	}
}

// redacted keeps an error's kind, and hides the passwords in its text.
type redacted struct {
	cause error
	text  string
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.cause }
