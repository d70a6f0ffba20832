package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/status"
)

// watch has a pipeline measured and scraped each second, which is more often than Prometheus does.
// The result stops that, and checks that the metrics have counted every message.
func watch(ctx context.Context, p *pipelines.Pipeline) (check func() error, _ error) {
	handler, err := status.Handler(p)
	if err != nil {
		return nil, err
	}
	scrape := func() string {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return reply.Body.String()
	}
	ctx, stop := context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(time.Second); ; scrape() {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() error {
		stop()
		_, series, _ := strings.Cut(scrape(), "\nmessaging_client_consumed_messages_total{")
		_, value, _ := strings.Cut(series, "} ")
		var consumed float64
		if _, err := fmt.Sscan(value, &consumed); err != nil || consumed != float64(*count) {
			return errors.Join(fmt.Errorf("the metrics count %.0f messages, not %d", consumed, *count), err)
		}
		return nil
	}, nil
}
