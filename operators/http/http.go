// Package http lets [operators.LookupIn] ask an HTTP service.
//
// A key fills the {name} in the URL, escaped. With several names, it is their values joined by "\x00", in the URL's order.
// Status 404, 410 or 204 finds nothing, as do an empty key and a whole body of null. 400, 414 and 422 make the record a bad one.
// All else is an outage, during which lookups wait.
package http

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/connector/httpconn"
	"github.com/sluice/sluice/operators"
)

// Config says what to ask. Only URL is required.
type Config struct {
	// URL may hold a user and password for basic authentication. Errors show only its host.
	URL string
	// Headers go with every request. Their values count as secrets.
	Headers map[string]string
	// TLS defaults to verifying the server against the system's roots.
	TLS *tls.Config
	// Result is where a JSON response has the value, such as "data" or "result.shop". The default is the whole body.
	// A response in which that is null or absent is an outage, since many services fail so with status 200.
	Result string
	// IsMissing picks out the 2xx responses which say that there is no value. IsSuccess says which of the others are no outage.
	IsMissing, IsSuccess func(body []byte) bool
	// KeyField makes requests for many keys, which the URL's one {name} gets joined by commas. The result is then an
	// array of objects, each with its key in this field.
	KeyField string
	// BatchSize is the most keys in such a request, 50 by default.
	BatchSize int
}

const (
	maxResponse = 16 << 20
	// idleConnections is above any sensible concurrency. Only those that were used at once are kept.
	idleConnections = 1024
)

// Get finds values with GET requests.
func Get[V any](config Config, values codec.Codec[V]) operators.Finder[string, V] {
	s, err := newService(config)
	if err == nil && values == nil {
		err = errors.New("the lookup needs a codec")
	}
	if err != nil {
		return operators.Finder[string, V]{Err: err}
	}
	return operators.Finder[string, V]{BatchSize: s.BatchSize, Check: s.check, Close: s.client.Close, Find: func(ctx context.Context, keys []string) (map[string]V, error) {
		found := make(map[string]V, len(keys))
		return found, s.find(ctx, keys, func(key string, data []byte) error {
			var value V
			if _, isTaken := found[key]; isTaken {
				return fmt.Errorf("%v has several values for the key %.60q", s.address, key)
			} else if err := values.Decode(data, &value); err != nil {
				return fmt.Errorf("the value of %v for the key %.60q: %s", s.address, key, s.client.Hide(err.Error()))
			}
			found[key] = value
			return nil
		})
	}}
}

type service struct {
	Config
	address httpconn.Address
	header  http.Header
	client  *httpconn.Client
}

func newService(c Config) (s *service, err error) {
	s = &service{Config: c}
	if s.address, err = httpconn.ParseAddress(c.URL); err != nil {
		return nil, err
	} else if s.header, err = httpconn.FixedHeaders(c.Headers, s.address.Origin.User); err != nil {
		return nil, err
	}
	switch {
	case len(s.address.Names) == 0:
		return nil, errors.New("the URL needs a place for the key, as in https://host/shops/{id}")
	case c.TLS != nil && s.address.Origin.Scheme != "https":
		return nil, errors.New("there are TLS settings, but the URL begins with http://; use https://")
	case c.KeyField != "" && len(s.address.Names) > 1:
		return nil, errors.New("a URL that takes many keys at once can have only one {name}")
	case c.BatchSize < 0 || c.BatchSize > 1 && c.KeyField == "":
		return nil, errors.New("a batch size must be above zero, and needs the field by which the results name their keys")
	case c.KeyField != "":
		s.BatchSize = cmp.Or(c.BatchSize, 50)
	}
	s.header.Set("Accept", cmp.Or(s.header.Get("Accept"), "application/json"))
	const stagesTimeout = 0
	s.client = httpconn.NewClient(c.TLS, stagesTimeout, idleConnections, s.address.Secrets(s.header))
	return s, nil
}

func (s *service) check(ctx context.Context) error {
	err := s.client.Reach(ctx, s.address)
	if err == nil || httpconn.IsSetupFault(err) {
		return err
	}
	return s.unavailable(err)
}

func (s *service) unavailable(err error) error {
	return fmt.Errorf("%v is %w: %w", s.address, operators.ErrUnavailable, err)
}

func (s *service) find(ctx context.Context, keys []string, found func(key string, data []byte) error) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == "" })
	if len(keys) == 0 {
		return nil
	}
	target, err := s.target(keys)
	if err != nil {
		return err
	}
	result, err := s.get(ctx, target)
	switch {
	case err != nil || len(result) == 0 || string(result) == "null":
		return err
	case s.KeyField == "":
		return found(keys[0], result)
	}
	var items []json.RawMessage
	if json.Unmarshal(result, &items) != nil {
		return s.client.Quote(fmt.Errorf("the result of %v is no array; say where the response has it", s.address), httpconn.Response{Body: result})
	}
	for _, item := range items {
		key, ok := field(item, s.KeyField)
		text := string(key)
		if !ok {
			return s.client.Quote(fmt.Errorf("a result of %v has no field %q", s.address, s.KeyField), httpconn.Response{Body: item})
		}
		_ = json.Unmarshal(key, &text) // A number stays as it is written.
		if err := found(text, item); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) target(keys []string) (_ string, err error) {
	names := s.address.Names
	parts := strings.SplitN(keys[0], "\x00", len(names))
	if len(parts) < len(names) {
		return "", fmt.Errorf("the key has %d parts, and the URL has places for %d", len(parts), len(names))
	}
	target := s.address.Fill(func(name string) []string {
		values := keys
		if s.KeyField == "" {
			values = parts[slices.Index(names, name):][:1]
		}
		for _, value := range values {
			if fault := s.address.CheckValue(name, value); fault != nil {
				err = fmt.Errorf("the key for {%s}: %w", name, fault)
			} else if s.KeyField != "" && strings.Contains(value, ",") {
				err = fmt.Errorf("the key %.60q holds a comma, so the service would take it for several", value)
			}
		}
		return values
	})
	return target, err
}

// get returns nothing if the service has no value.
func (s *service) get(ctx context.Context, target string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodGet, target, nil)
	if err != nil {
		return nil, errors.New("the URL is malformed")
	}
	request.Header = s.header
	response, err := s.client.Do(ctx, request, maxResponse)
	if err != nil {
		return nil, s.unavailable(err)
	}
	described := func(what string) error {
		return s.client.Quote(fmt.Errorf("GET %v: %s%s", s.address, response.StatusText(), what), response)
	}
	switch status := response.Status; {
	// For a batch, 404 cannot be about one key.
	case status == http.StatusNoContent, (status == http.StatusNotFound || status == http.StatusGone) && s.KeyField == "":
		return nil, nil
	case status == http.StatusBadRequest, status == http.StatusRequestURITooLong, status == http.StatusUnprocessableEntity:
		return nil, described("")
	case status/100 != 2:
		return nil, s.unavailable(described(""))
	case errors.Is(response.Broken, httpconn.ErrTooLong):
		return nil, response.Broken
	case response.Broken != nil:
		return nil, s.unavailable(response.Broken)
	}
	body := bytes.TrimSpace(bytes.TrimPrefix(response.Body, []byte("\uFEFF")))
	result, ok := field(body, s.Result)
	switch {
	case s.IsMissing != nil && s.IsMissing(body):
		return nil, nil
	case s.IsSuccess != nil && !s.IsSuccess(body):
		return nil, s.unavailable(described(", which is no success"))
	case s.Result != "" && (!ok || string(result) == "null"):
		return nil, s.unavailable(described(fmt.Sprintf(", with nothing in %q (if that means that the key has no value, say so with missing_if, which is IsMissing in Go)", s.Result)))
	}
	return result, nil
}

// field follows a path of names with dots between them. All that is inside null is null.
func field(data []byte, path string) (_ []byte, exists bool) {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		var fields map[string]json.RawMessage
		if string(data) == "null" {
			break
		} else if json.Unmarshal(data, &fields) != nil || fields[name] == nil {
			return nil, false
		}
		data = fields[name]
	}
	return data, true
}
