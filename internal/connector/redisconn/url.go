// Package redisconn is what the Redis store and the Redis sink share: their URLs, and writes that wait for replicas.
package redisconn

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// defaultTimeout leaves time for a large blob and for the replicas.
const defaultTimeout = 10 * time.Second

// A Target says how to reach a Redis.
type Target struct {
	// Name is fit for logs.
	Name    string
	Connect func() goredis.UniversalClient
	Cluster bool
	Secrets []string
	// ReadTimeout is zero unless the user has set it.
	ReadTimeout time.Duration
}

// Redact gives an error's text without the passwords: a server that does not know a command repeats its arguments.
func (t Target) Redact(err error) string {
	text := err.Error()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		text += " (the URL's parameters read_timeout and dial_timeout say how long to wait)"
	}
	for _, secret := range t.Secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}

// Parse never repeats the URL in an error, as any part of a malformed one may be a password.
func Parse(raw string) (Target, error) { return parse(raw, defaultTimeout) }

// ParseForDeadlines is [Parse] for a caller whose contexts bound every call, and which no default must cut short.
func ParseForDeadlines(raw string) (Target, error) {
	const noTimeout = -1
	return parse(raw, noTimeout)
}

func parse(raw string, fallback time.Duration) (Target, error) {
	t := Target{Name: "redis"}
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return t, errors.New("the Redis URL is malformed: write redis://user:password@host:port/db, and percent-encode any of @ / ? # % & in a password")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil || query.Has("username") || query.Has("password") {
		return t, errors.New("the Redis URL has malformed parameters: percent-encode their values, and put the user and password before the host")
	}
	scheme, mode, _ := strings.Cut(u.Scheme, "+")
	if scheme != "redis" && scheme != "rediss" || mode != "" && mode != "sentinel" && mode != "cluster" {
		return t, errors.New("the Redis URL must begin with redis://, redis+sentinel:// or redis+cluster://, or with rediss for TLS")
	}
	t.Name, t.Cluster = u.Scheme+"://"+u.Host+u.Path, mode == "cluster"
	password, _ := u.User.Password()
	t.Secrets = []string{password, query.Get("sentinel_password")}

	// go-redis takes a bare number as seconds, and reports a malformed value.
	t.ReadTimeout, _ = time.ParseDuration(query.Get("read_timeout"))
	if seconds, err := strconv.Atoi(query.Get("read_timeout")); err == nil {
		t.ReadTimeout = time.Duration(seconds) * time.Second
	}
	u.Scheme = scheme
	switch mode {
	case "sentinel":
		t.Connect, err = sentinel(u, query, fallback)
	case "cluster":
		t.Connect, err = cluster(u, fallback)
	default:
		t.Connect, err = single(u, fallback)
	}
	switch {
	case err == nil:
		return t, nil
	case query.Has("sentinel_password"): // after a bare &, the rest of it would be named as a parameter
		return t, fmt.Errorf("the URL of %s needs redis+sentinel://, master_name, known parameters and a percent-encoded sentinel_password", t.Name)
	default:
		return t, fmt.Errorf("the URL of %s is wrong: %w", t.Name, err)
	}
}

// Maintenance notifications serve only Redis Enterprise, and asking for them upsets some proxies.
func noNotifications() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

func single(u *url.URL, fallback time.Duration) (func() goredis.UniversalClient, error) {
	options, err := goredis.ParseURL(u.String())
	return func() goredis.UniversalClient {
		o := *options
		o.ReadTimeout, o.ContextTimeoutEnabled, o.MaintNotificationsConfig = cmp.Or(o.ReadTimeout, fallback), true, noNotifications()
		return goredis.NewClient(&o)
	}, err
}

func cluster(u *url.URL, fallback time.Duration) (func() goredis.UniversalClient, error) {
	if path := strings.Trim(u.Path, "/"); path != "" && path != "0" {
		return nil, errors.New("a cluster has only database 0")
	}
	options, err := goredis.ParseClusterURL(u.String())
	return func() goredis.UniversalClient {
		o := *options
		o.ReadTimeout, o.ContextTimeoutEnabled, o.MaintNotificationsConfig = cmp.Or(o.ReadTimeout, fallback), true, noNotifications()
		return goredis.NewClusterClient(&o)
	}, err
}

// verifyEachHost is a parameter that go-redis knows only for a cluster.
const verifyEachHost = "tls_verify_node_host"

func sentinel(u *url.URL, query url.Values, fallback time.Duration) (func() goredis.UniversalClient, error) {
	if query.Get("master_name") == "" {
		return nil, errors.New("it lacks the parameter master_name")
	}
	rest := u.Query()
	rest.Del("sentinel_username")
	rest.Del("sentinel_password")
	rest.Del(verifyEachHost)
	u.RawQuery = rest.Encode()
	options, err := goredis.ParseFailoverURL(u.String())
	if err == nil && query.Has(verifyEachHost) {
		var each bool
		each, err = strconv.ParseBool(query.Get(verifyEachHost))
		if each && options.TLSConfig != nil {
			options.TLSConfig.ServerName = ""
		}
	}
	if err == nil && (options.ReplicaOnly || options.RouteByLatency || options.RouteRandomly) {
		err = errors.New("writes go to the master, so remove replica_only, route_by_latency and route_randomly")
	}
	return func() goredis.UniversalClient {
		o := *options
		// go-redis takes the credentials before the host as the sentinels'.
		o.Username, o.Password = o.SentinelUsername, o.SentinelPassword
		o.SentinelUsername, o.SentinelPassword = query.Get("sentinel_username"), query.Get("sentinel_password")
		o.ReadTimeout, o.ContextTimeoutEnabled = cmp.Or(o.ReadTimeout, fallback), true
		return goredis.NewFailoverClient(&o)
	}, err
}
