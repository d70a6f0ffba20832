//go:build integration

package manual

import (
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	sample "github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/sink/producer"
	"github.com/sluice/sluice/source/pull"
)

const someOrders = 30_000

func TestOnRocketMQ(t *testing.T) {
	cluster := lab.StartFor(t, lab.Options{})
	servers := []string{cluster.NameServer}
	client := testkit.Open(t, rocketmq.NewClient, rocketmq.Config{NameServers: servers})
	testkit.Must(t, cluster.CreateTopic(t.Context(), "orders", 2))
	testkit.Must(t, cluster.CreateTopic(t.Context(), "paid", 1))
	testkit.Must(t, sample.Send(t.Context(), client, "orders", someOrders))
	testkit.Must(t, client.AwaitIndex(t.Context(), rocketmq.Queue{Topic: "orders", Broker: "broker-a"}))
	forward(t, "9876", cluster.NameServer)

	t.Run("the README", func(t *testing.T) { theReadme(t, servers) })
	t.Run("the client", theClient)
	t.Run("the sink", func(t *testing.T) { theProducerSink(t, servers, client) })
}

func theReadme(t *testing.T, servers []string) {
	type (
		row     = sample.Row
		revenue struct{ Cents, Orders int64 }
	)
	t.Chdir(t.TempDir())
	ctx := t.Context()
	topic := pull.New(pull.Config{NameServers: servers, Topic: "orders", Group: "totals", StopAtEnd: true}, codec.JSON[sample.Order]())
	placed := func(o sample.Order) (time.Time, error) { return time.UnixMilli(o.TS), nil }
	isPaid := func(o sample.Order) (bool, error) { return o.Status == "paid", nil }
	shopOf := func(o sample.Order) string { return o.Shop }
	add := func(r revenue, o sample.Order) (revenue, error) { return revenue{r.Cents + o.Cents, r.Orders + 1}, nil }
	toRow := func(w operators.Windowed[string, revenue]) (row, error) {
		return row{Shop: w.Key, Start: w.Start, End: w.End, Cents: w.Value.Cents, Orders: w.Value.Orders}, nil
	}

	p := pipelines.New(pipelines.Config{Name: "totals", DropLateRecords: true})
	orders := pipelines.From(p, "orders", topic, pipelines.EventTime(placed, time.Second))
	paid := operators.Filter(orders, "paid", isPaid)
	totals := operators.Aggregate(operators.KeyBy(paid, shopOf), "revenue", operators.Tumbling(10*time.Second), operators.Fold(add))
	pipelines.To(operators.Map(totals, "rows", toRow), "out", file.JSONLines[row](file.Config{Path: "out"}))
	err := p.Run(ctx)

	testkit.Must(t, err)
	got, err := sample.Found("out")
	testkit.Must(t, err)
	want(t, got, sample.Expected(someOrders))
}

//nolint:ineffassign,staticcheck,wastedassign // The page leaves out the checks of errors.
func theClient(t *testing.T) {
	ctx := t.Context()

	client, err := rocketmq.NewClient(rocketmq.Config{NameServers: []string{"localhost:9876"}})
	consumer, err := client.NewPullConsumer(ctx, rocketmq.PullConfig{
		Group: "billing", Topics: map[string]rocketmq.Filter{"orders": {Tags: "paid"}},
	})
	queues, err := client.Queues(ctx, "orders")
	err = consumer.Assign(ctx, queues...)
	batch, err := consumer.Poll(ctx)
	err = consumer.Commit(ctx, map[rocketmq.Queue]int64{batch.Queue: batch.Next})

	testkit.Must(t, err)
	defer client.Close()
	defer consumer.Close()
	want(t, batch.Messages[0].Tag(), "paid")
	committed, _, err := client.GroupOffset(ctx, "billing", batch.Queue)
	testkit.Must(t, err)
	want(t, committed, batch.Next)
}

func theProducerSink(t *testing.T, servers []string, client *rocketmq.Client) {
	p, orders := jobOf(t, first)

	to := producer.New(producer.Config{NameServers: servers, Topic: "paid"}, codec.JSON[order](),
		func(o order) (rocketmq.Outgoing, error) { return rocketmq.Outgoing{Tag: o.Status, Group: o.Shop}, nil })

	pipelines.To(orders, "out", to)
	testkit.Must(t, p.Run(t.Context()))
	queue := rocketmq.Queue{Topic: "paid", Broker: "broker-a"}
	testkit.Must(t, client.AwaitIndex(t.Context(), queue))
	var got []string
	_, err := client.Scan(t.Context(), "reader", queue, 0, func(m *rocketmq.Message) bool {
		got = append(got, m.Tag(), m.Group(), string(m.Body))
		return true
	})
	testkit.Must(t, err)
	want(t, got, []string{"paid", "east", asJSON(t, first)})
}
