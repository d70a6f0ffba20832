package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sluice/sluice/examples/internal/exampletest"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestOnTheEmbeddedBroker(t *testing.T) {
	exampletest.NewDemo(t).Topic("transfers",
		[]string{`{"from":"bank","to":"ann","cents":5000}`, `{"from":"ann","to":"bo","cents":1200}`},
		[]string{`{"from":"bo","to":"ann","cents":200}`})
	p, handler := build()
	job := testkit.Start(t, p.Run)
	get := func(account string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/balances/"+account, nil))
		return reply
	}
	for account, want := range map[string]string{"ann": `{"cents":4000}`, "bo": `{"cents":1000}`, "bank": `{"cents":-5000}`} {
		testkit.Await(t, account+" has "+want, func() bool { return get(account).Body.String() == want })
		t.Logf("GET /balances/%s -> %s", account, want)
	}
	if code := get("nobody").Code; code != http.StatusNotFound {
		t.Errorf("got the status %d for an account with no transfer", code)
	}
	testkit.Must(t, job.Stop())
}
