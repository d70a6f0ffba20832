// Command balances keeps each account's balance from a topic of transfers, and serves it at http://127.0.0.1:8080/balances/ACCOUNT.
// It asks for no login, so put your own before it listens on any other address.
// To see it work on an embedded broker: go test -v ./examples/balances
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source/pull"
)

type transfer struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Cents int64  `json:"cents"`
}

type entry struct {
	Account string
	Cents   int64
}

type balance = operators.Update[string, int64]

func build() (*pipelines.Pipeline, http.Handler) {
	topic := pull.New(pull.Config{
		NameServers: []string{cmp.Or(os.Getenv("NAMESRV"), "127.0.0.1:9876")},
		Topic:       "transfers",
		Group:       "balances",
	}, codec.JSON[transfer]())
	p := pipelines.New(pipelines.Config{Name: "balances"})
	entries := operators.FlatMap(pipelines.From(p, "transfers", topic), "entries", func(t transfer, emit func(entry)) error {
		emit(entry{t.From, -t.Cents})
		emit(entry{t.To, t.Cents})
		return nil
	})
	totals := operators.Running(operators.KeyBy(entries, func(e entry) string { return e.Account }), "totals", operators.Sum(func(e entry) int64 { return e.Cents }))
	latest := tables.From(totals, "latest", tables.Rows[string, balance]{Key: func(b balance) string { return b.Key }, InOrder: true})
	balances := tables.Serve(latest, "balances")

	mux := http.NewServeMux()
	mux.HandleFunc("GET /balances/{account}", func(w http.ResponseWriter, r *http.Request) {
		// The balance is that of a saved checkpoint, so no crash can take it back.
		switch b, found, err := balances.Get(r.Context(), r.PathValue("account")); {
		case err != nil:
			http.Error(w, "try again later", http.StatusServiceUnavailable)
		case !found:
			http.NotFound(w, r)
		default:
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"cents":%d}`, b.Value)
		}
	})
	return p, mux
}

func main() {
	p, handler := build()
	server := &http.Server{Addr: "127.0.0.1:8080", Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	served := make(chan error, 1)
	go func() {
		served <- server.ListenAndServe()
		stop()
	}()
	err := errors.Join(p.Run(ctx), server.Close())
	if serving := <-served; !errors.Is(serving, http.ErrServerClosed) {
		err = errors.Join(err, serving)
	}
	if err != nil {
		log.Fatal(err)
	}
}
