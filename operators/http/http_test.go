package http_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	lookup "github.com/sluice/sluice/operators/http"
)

func TestAnswers(t *testing.T) {
	const outage, fault = "an outage: ", "the record's fault: "
	many := lookup.Config{URL: "/s?ids={id}", KeyField: "id", Result: "data"}
	for _, c := range []struct {
		config     lookup.Config
		keys       string
		status     int
		body, want string
	}{
		{lookup.Config{URL: "/s/{a}?b={b}"}, "x y?#%\x00&=+/", 200, "\uFEFF1", "/s/x%20y%3F%23%25?b=%26%3D%2B%2F map[x y?#%\x00&=+/:1]"},
		{lookup.Config{URL: "/s/{id}"}, "..", 200, "", fault + "would lead to another path"},
		{lookup.Config{URL: "/s/{id}"}, "a/b", 200, "", fault + "would lead to another path"},
		{lookup.Config{URL: "/s/{id}"}, "", 200, "[]", " map[]"},
		{lookup.Config{URL: "/s/{id}"}, "a", 404, "", "/s/a map[]"},
		{lookup.Config{URL: "/s/{id}", Result: "data.shop"}, "a", 200, `{"data":null}`, outage + "missing_if"},
		{lookup.Config{URL: "/s/{id}", Result: "data", IsMissing: json.Valid}, "a", 200, `{"code":0}`, "/s/a map[]"},
		{lookup.Config{URL: "/s/{id}", IsSuccess: json.Valid}, "a", 200, `<html>`, outage + "no success"},
		{lookup.Config{URL: "/s/{id}", Result: "data"}, "a", 200, `{"code":7}`, outage + `nothing in "data"`},
		{lookup.Config{URL: "/s/{id}"}, "a", 400, "no such form", fault + "no such form"},
		{lookup.Config{URL: "/s/{id}?token=hunter2"}, "a", 401, "hunter2 has expired", outage + "*** has expired"},
		{lookup.Config{URL: "/s/{id}"}, "a", 429, "", outage + "429"},
		{lookup.Config{URL: "/s/{id}"}, "a", 302, "", outage + "302"},
		{many, "7|a b|c", 200, `{"data":[{"id":"a b"},{"id":7}]}`, `/s?ids=7,a+b,c map[7:{"id":7} a b:{"id":"a b"}]`},
		{many, "a,b", 200, "", fault + "holds a comma"},
		{many, "a", 200, `{"data":[{"id":"a"},{"id":"a"}]}`, fault + "several values"},
		{many, "a", 404, "", outage + "404"},
	} {
		var asked string
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asked = r.RequestURI
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		c.config.URL = server.URL + c.config.URL
		finder := lookup.Get(c.config, codec.String())
		testkit.Must(t, errors.Join(finder.Err, finder.Check(t.Context())))
		found, err := finder.Find(t.Context(), strings.Split(c.keys, "|"))
		finder.Close()
		server.Close()
		kind := map[bool]string{false: fault, true: outage}[errors.Is(err, operators.ErrUnavailable)]
		if reason, isError := strings.CutPrefix(c.want, kind); isError {
			testkit.WantError(t, err, reason)
		} else if got := fmt.Sprint(asked, " ", found); got != c.want || err != nil {
			t.Errorf("got %q and %v, want %q", got, err, c.want)
		}
	}
}
