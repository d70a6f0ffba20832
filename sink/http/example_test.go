package http_test

import (
	"context"
	"fmt"
	"io"
	nethttp "net/http"
	"net/http/httptest"
	"strings"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/http"
	"github.com/sluice/sluice/source/file"
)

// One request for each record, to a path that comes from the record.
func Example() {
	server := httptest.NewServer(nethttp.HandlerFunc(func(_ nethttp.ResponseWriter, r *nethttp.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Printf("%s %s %s\n", r.Method, r.URL, body)
	}))
	defer server.Close()
	type order struct {
		Shop  string
		Cents int
	}
	input := file.CSV[order](file.Config{Path: "-", Stdin: strings.NewReader("shop,cents\ngreen tea,300")})
	config := http.Config{URL: server.URL + "/shops/{shop}", Method: "PUT", Format: http.Single}
	shop := http.Param("shop", func(o order) (string, error) { return o.Shop, nil })

	p := pipelines.New(pipelines.Config{Name: "hooks"})
	pipelines.To(pipelines.From(p, "orders", input), "out", http.New(config, codec.JSON[order](), shop))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// PUT /shops/green%20tea {"Shop":"green tea","Cents":300}
}
