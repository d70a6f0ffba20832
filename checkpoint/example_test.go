package checkpoint_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/memory"
)

// A task that has passed to a new owner takes no more writes from the old one.
func Example() {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	session, err := memory.New().Open(ctx, checkpoint.Job{Key: "totals", Logger: slog.Default()})
	check(err)
	defer session.Close()
	worker := checkpoint.Member{ID: "worker-1", Token: "random", TTL: time.Minute}
	_, err = session.Renew(ctx, worker)
	check(err)

	old, _, err := session.Acquire(ctx, worker, "queue 0")
	check(err)
	check(session.Commit(ctx, old, checkpoint.Checkpoint{Number: 1, Data: []byte("offset 500")}))
	_, saved, err := session.Acquire(ctx, worker, "queue 0")
	check(err)
	fmt.Printf("%s\n", saved.Data)

	err = session.Commit(ctx, old, checkpoint.Checkpoint{Number: 2, Data: []byte("offset 600")})
	fmt.Println(errors.Is(err, checkpoint.ErrFenced))
	// Output:
	// offset 500
	// true
}
