package http

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/net/http/httpguts"
)

// fixedHeaders returns what every request carries, once it has checked the names of all headers.
func fixedHeaders(c Config, user *url.Userinfo, slots []slot) (http.Header, error) {
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"sluice"}}
	if c.Format == Lines {
		header.Set("Content-Type", "application/x-ndjson")
	}
	names := append(slices.Sorted(maps.Keys(c.Headers)), c.IdempotencyHeader)
	if user != nil {
		password, _ := user.Password()
		(&http.Request{Header: header}).SetBasicAuth(user.Username(), password)
		names = append(names, "Authorization")
	}
	for _, s := range slots {
		if s.kind == headerPart {
			names = append(names, s.name)
		}
	}
	taken := []string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Trailer"}
	for _, name := range names {
		canonical := http.CanonicalHeaderKey(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			// It is not quoted, since it may be a whole header with its value.
			return nil, errors.New("a header's name is empty, or holds a space, a colon or the like; give name and value apart")
		case slices.Contains(taken, canonical):
			return nil, fmt.Errorf("the header %s is given twice, or is one that the sink sets; leave it out", canonical)
		case !httpguts.ValidHeaderFieldValue(c.Headers[name]):
			return nil, fmt.Errorf("the value of the header %s holds a line break or another control character; remove it", canonical)
		}
		taken = append(taken, canonical)
		if c.Headers[name] != "" {
			header.Set(name, c.Headers[name])
		}
	}
	return header, nil
}
