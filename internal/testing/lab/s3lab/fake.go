package s3lab

import (
	"net/http"
	"net/http/httptest"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// StartFake runs gofakes3 in this process. Intercept, if set, sees each request first and says whether it has answered it.
func StartFake(intercept func(http.ResponseWriter, *http.Request) bool) (*Server, error) {
	fake := gofakes3.New(s3mem.New()).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept == nil || !intercept(w, r) {
			fake.ServeHTTP(w, r)
		}
	}))
	s := &Server{Close: server.Close}
	return s, s.connect(server.Listener.Addr().String())
}
