package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/pipelines"
	httpsink "github.com/sluice/sluice/sink/http"
)

const stallSpan = 3 * time.Minute

// stall copies the backlog to a server that answers nothing for minutes, and must then get every order.
func stall(ctx context.Context, folder string) error {
	var (
		m       meter
		mu      sync.Mutex
		seen    = make([]bool, *count)
		missing = *count
	)
	wakes := time.Now().Add(stallSpan)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var batch []orders.Order
		body, err := io.ReadAll(r.Body)
		if err != nil || backoff.Sleep(r.Context(), time.Until(wakes)) != nil || json.Unmarshal(body, &batch) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for _, o := range batch {
			if !seen[o.Index()] {
				seen[o.Index()] = true
				missing--
			}
		}
	}))
	p := pipelines.New(localConfig(folder))
	pipelines.To(readOrders(p, filepath.Base(folder), true, &m), "out", httpsink.New(httpsink.Config{URL: server.URL}, codec.JSON[orders.Order]()))
	err := p.Run(ctx)
	server.Close()
	if err != nil {
		return err
	}
	if missing > 0 {
		return fmt.Errorf("%d orders did not arrive", missing)
	}
	return m.report()
}
