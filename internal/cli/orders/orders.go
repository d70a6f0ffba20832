// Package orders is the sample data of the demo, the tests and the benchmarks: a series of orders
// that depend on their index alone, and the right totals for them.
package orders

import (
	"context"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/rocketmq"
)

// An Order is about 200 bytes as JSON.
type Order struct {
	ID       string `json:"id"`
	Shop     string `json:"shop"`
	User     string `json:"user"`
	SKU      string `json:"sku"`
	Qty      int    `json:"qty"`
	Cents    int64  `json:"cents"`
	Currency string `json:"currency"`
	Status   string `json:"status"`
	Channel  string `json:"channel"`
	City     string `json:"city"`
	TS       int64  `json:"ts"`
}

const firstTime = 1_700_000_000_000

// Index returns the n for which [Nth] gives this order.
func (o Order) Index() int { return int(o.TS - firstTime) }

// dice is the generator that the benchmark peers use too, so the order of rolls is fixed.
type dice uint64

func (d *dice) roll(sides int) int {
	*d = (*d ^ *d>>31) * 0xd6e8feb86659fd93
	return int(uint64(*d) >> 33 % uint64(sides))
}

func (d *dice) among(options ...string) string { return options[d.roll(len(options))] }

// padded is as quick as the peers' own, where fmt would take a good part of a benchmark's time.
func padded(prefix string, n, digits int) string {
	var text [32]byte
	end := copy(text[:], prefix) + digits
	for i := end - 1; i >= len(prefix); i, n = i-1, n/10 {
		text[i] = byte('0' + n%10)
	}
	return string(text[:end])
}

// Nth returns an order. One is placed each millisecond, in one of 1,000 shops, and four in five are paid.
func Nth(n int) Order {
	d := dice(n)*0x9e3779b97f4a7c15 + 1
	d.roll(1)
	o := Order{ID: padded("order-", n, 12), TS: firstTime + int64(n)}
	o.Shop = padded("shop-", d.roll(1000), 4)
	o.User = padded("user-", d.roll(1_000_000), 8)
	o.SKU = padded("sku-", d.roll(50_000), 8)
	o.Qty, o.Cents = 1+d.roll(5), 100+int64(d.roll(99_900))
	o.Currency = d.among("CNY", "EUR", "USD", "JPY")
	o.Status = [...]string{"paid", "created", "cancelled"}[max(d.roll(10)-7, 0)]
	o.Channel = d.among("web", "mobile-app", "marketplace", "store")
	o.City = d.among("Hangzhou", "Shanghai", "Rotterdam", "Sao Paulo", "Singapore", "Nairobi", "Toronto", "Melbourne")
	return o
}

// appendJSON does without a codec, as the peers do, so that a benchmark of sending times the sending.
func (o *Order) appendJSON(dst []byte) []byte {
	text := func(before, value string) { dst = append(append(append(dst, before...), value...), '"') }
	number := func(before string, value int64) { dst = strconv.AppendInt(append(dst, before...), value, 10) }
	text(`{"id":"`, o.ID)
	text(`,"shop":"`, o.Shop)
	text(`,"user":"`, o.User)
	text(`,"sku":"`, o.SKU)
	number(`,"qty":`, int64(o.Qty))
	number(`,"cents":`, o.Cents)
	text(`,"currency":"`, o.Currency)
	text(`,"status":"`, o.Status)
	text(`,"channel":"`, o.Channel)
	text(`,"city":"`, o.City)
	number(`,"ts":`, o.TS)
	return append(dst, '}')
}

// run is how many orders in a row go to one queue.
const run = 100

// Place returns the queue and offset at which [Send] puts an order in an empty topic.
func Place(index, queues int) (queue, offset int) {
	return index / run % queues, index/(run*queues)*run + index%run
}

// Send puts the first n orders on a topic, tagged with their status. Each queue gets its share in order of time.
func Send(ctx context.Context, client *rocketmq.Client, topic string, n int) error {
	return SendFrom(ctx, client, topic, 0, n)
}

// SendFrom goes on after a [Send] of some whole rounds of the queues.
func SendFrom(ctx context.Context, client *rocketmq.Client, topic string, sent, n int) error {
	queues, err := client.Queues(ctx, topic)
	if err != nil {
		return err
	}
	producer, err := client.NewProducer(rocketmq.ProducerConfig{})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, queue := range queues {
		group.Go(func() error {
			var (
				batch  []rocketmq.Outgoing
				bodies []byte
			)
			for first := sent + i*run; first < n; first += run * len(queues) {
				batch, bodies = batch[:0], bodies[:0]
				for j := range min(run, n-first) {
					order, start := Nth(first+j), len(bodies)
					bodies = order.appendJSON(bodies)
					batch = append(batch, rocketmq.Outgoing{Topic: topic, Body: bodies[start:], Tag: order.Status})
				}
				if _, err := producer.SendTo(ctx, queue, batch...); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
