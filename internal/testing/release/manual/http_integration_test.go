//go:build integration

package manual

import (
	"fmt"
	"io"
	nethttp "net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/http"
)

func TestTheHTTPSink(t *testing.T) {
	const token = "secret"
	var requests testkit.Log
	server := httptest.NewServer(nethttp.HandlerFunc(func(_ nethttp.ResponseWriter, r *nethttp.Request) {
		body, _ := io.ReadAll(r.Body) // A short one fails the comparison.
		fmt.Fprintf(&requests, "%s %s %q %s\n", r.Method, r.URL, r.Header.Get("Authorization"), body)
	}))
	defer server.Close()
	forward(t, "8080", server.Listener.Addr().String())
	p, orders := jobOf(t, first)

	batches := http.New(http.Config{
		URL:     "http://localhost:8080/orders",
		Headers: map[string]string{"Authorization": "Bearer " + token},
	}, codec.JSON[Order]())

	each := http.New(http.Config{URL: "http://localhost:8080/orders/{id}", Method: "PUT", Format: http.Single},
		codec.JSON[Order](), http.Param("id", func(o Order) (string, error) { return o.ID, nil }))

	pipelines.To(orders, "batches", batches)
	pipelines.To(orders, "each", each)
	testkit.Must(t, p.Run(t.Context()))
	want(t, slices.Sorted(strings.Lines(requests.String())), []string{
		`POST /orders "Bearer secret" [` + asJSON(t, first) + "]\n",
		`PUT /orders/a "" ` + asJSON(t, first) + "\n",
	})
}
