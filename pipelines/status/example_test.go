package status_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/status"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/file"
)

// The job's pages below /job/ of a server of your own.
func Example() {
	p := pipelines.New(pipelines.Config{Name: "copy"})
	pipelines.To(pipelines.From(p, "in", file.Lines(file.Config{Path: "-"}, codec.String())), "out", stdout.New(codec.String()))
	handler, err := status.Handler(p)
	if err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/job/", http.StripPrefix("/job", handler))

	// The job is not ready until it runs.
	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/job/readyz", nil))
	fmt.Println(reply.Code)
	// Output: 503
}
