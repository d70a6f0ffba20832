package steps

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/connector/redisconn"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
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
	Record record.Record
}

func (l *lookup) BuildStep(in build.Stream, stage string) build.Stream {
	in.NeedJSON(l)
	target, err := redisconn.ParseForDeadlines(l.Redis.URL)
	if err != nil {
		in.Add(&l.Redis.URL, "%v", err)
	}
	key := in.Text(&l.Key)
	wanted := operators.Map(in.Records, stage+" (input)", func(r record.Record) (wanting, error) {
		k, err := key(r)
		return wanting{k, r}, err
	})
	config := operators.LookupConfig{Calls: operators.Calls{Concurrency: l.Concurrency}, CacheSize: l.CacheSize, CacheFor: l.CacheFor}
	if in.Given(&l.Timeout) { // The default gives way to a source's own timeout.
		config.Timeout = l.Timeout
	}
	found := operators.Lookup(wanted, stage, config, func(w wanting) string { return w.Key }, l.fetch(target))
	return build.Stream{Scope: in.With(l.As), Records: operators.Map(found, stage+" (output)", func(j operators.Joined[wanting, record.Value]) (record.Record, error) {
		return j.Left.Record.With(record.Field{Name: l.As, Value: j.Right.Of}), nil
	})}
}

func (l *lookup) fetch(target redisconn.Target) operators.Fetch[string, record.Value] {
	// Connecting waits for the first record, since a job that is only checked must touch no server.
	client := sync.OnceValue(target.Connect)
	read := func(ctx context.Context, key string) (any, bool, error) {
		if l.Redis.Type == "hash" {
			fields, found, err := redis.Hash(client(), "")(ctx, key)
			return record.ObjectOf(fields), found, err
		}
		text, found, err := redis.Get(client(), "", codec.String())(ctx, key)
		if !found || l.Redis.Type == "text" {
			return text, found, err
		}
		value, err := record.Parse(text)
		if err != nil {
			err = fmt.Errorf("the Redis key %q is %w; set type: text to take it as it is", key, err)
		}
		return value, true, err
	}
	return func(ctx context.Context, key string) (record.Value, bool, error) {
		if key == "" {
			return record.Value{}, false, nil
		}
		value, found, err := read(ctx, key)
		if err != nil {
			return record.Value{}, false, redacted{err, target.Redact(err)}
		} else if !found {
			value = nil
		}
		return record.Value{Of: value}, found, nil
	}
}

// redacted keeps an error's kind, and hides the passwords in its text.
type redacted struct {
	cause error
	text  string
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.cause }
