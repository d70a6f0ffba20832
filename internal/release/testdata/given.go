// Package snippet declares what the manual's snippets take as given.
package snippet

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/sinktest"
	"github.com/sluice/sluice/source"
)

type (
	Order struct {
		ID, Shop, Status, Price string
		Cents                   int64
		Placed, Paid            time.Time
		Items                   []Item
		Cancelled               bool
	}
	order   = Order
	Item    struct{}
	alert   struct{}
	revenue struct{}
	row     struct{}
)

var (
	ctx     context.Context
	t       *testing.T
	mux     *http.ServeMux
	noon    time.Time
	token   string
	servers []string

	p      *pipelines.Pipeline
	topic  source.Source[Order]
	orders pipelines.Stream[Order]

	placed func(Order) (time.Time, error)
	isPaid func(Order) (bool, error)
	shopOf func(Order) string
	add    func(revenue, Order) (revenue, error)
	toRow  func(operators.Windowed[string, revenue]) (row, error)
	build  func(source.Source[Order], sink.Sink[alert]) *pipelines.Pipeline
	mask   func(struct{}, pipelines.Stream[Order], string) (pipelines.Stream[Order], error)
)

type emptyTable struct {
	URL     string
	ReadAll func() []sinktest.Record
}

var newEmptyTable func(*testing.T) emptyTable
