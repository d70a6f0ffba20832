package rocketmq

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/internal/testing/bubble"
)

func TestAfterAFailedFirstWriteTheNextIsAloneToo(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		var (
			writes  firstWrites
			writing sync.WaitGroup
		)
		started, results := make(chan struct{}, 4), make(chan error)
		for range cap(started) {
			writing.Go(func() {
				_ = writes.alone(t.Context(), offsetTable{}, func() error {
					started <- struct{}{}
					return <-results
				})
			})
		}
		for i, result := range []error{errors.New("busy"), nil} {
			synctest.Wait()
			if len(started) != i+1 {
				t.Errorf("%d writes have begun, want %d", len(started), i+1)
			}
			results <- result
		}
		close(results)
		writing.Wait()
	})
}
