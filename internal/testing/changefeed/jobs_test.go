//go:build integration

package changefeed

import (
	"context"
	"encoding/json"
	"fmt"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/checkpoint/redis"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/mysql"
	"github.com/sluice/sluice/sink/table"
	"github.com/sluice/sluice/source/pull"
)

// The test binary is a worker when this variable holds its settings.
const settingsVariable = "SLUICE_CHANGEFEED"

type settings struct {
	NameServer, Store, Database string
	Shuffle                     pipelines.Shuffle
}

// name is that of a job, its group and its table.
func (s settings) name(job string) string { return job + "_" + string(s.Shuffle) }

func (s settings) pipeline(job string) *pipelines.Pipeline {
	config := pipelines.Config{Name: s.name(job), Store: redis.New(s.Store), Shuffle: s.Shuffle, Interval: 300 * time.Millisecond, Lease: 2 * time.Second}
	if s.Shuffle == pipelines.ViaTopic {
		config.ShufflePartitions = 3
	}
	return pipelines.New(config)
}

func (s settings) topic(job string) pull.Config {
	return pull.Config{NameServers: []string{s.NameServer}, Topic: job, Group: s.name(job)}
}

func (s settings) target(job string) mysql.Config {
	return mysql.Config{URL: s.Database, Table: s.name(job)}
}

type sale struct {
	ID       int64       `json:"id"`
	Rev      int64       `json:"rev"`
	Province string      `json:"province"`
	Buyer    int64       `json:"buyer"`
	Amount   json.Number `json:"amount"`
	Status   string      `json:"status"`
}

func money(cents int64) json.Number { return json.Number(fmt.Sprintf("%d.%02d", cents/100, cents%100)) }

func (s settings) gmv() *pipelines.Pipeline {
	type (
		paid struct {
			Province     string
			Buyer, Cents int64
		}
		row struct {
			GMV, Largest   json.Number
			Orders, Buyers int64
		}
	)
	p := s.pipeline("gmv")
	sales := tables.From(pipelines.From(p, "messages", pull.New(s.topic("gmv"), codec.JSON[sale]())), "sales",
		tables.Rows[int64, sale]{Key: func(o sale) int64 { return o.ID }, Version: func(o sale) int64 { return o.Rev }})
	counted := tables.Map(tables.Filter(sales, "paid", func(o sale) (bool, error) { return o.Status == "paid", nil }), "cents", func(_ int64, o sale) (paid, error) {
		cents, err := strconv.ParseInt(strings.Replace(o.Amount.String(), ".", "", 1), 10, 64)
		return paid{o.Province, o.Buyer, cents}, err
	})
	cents := func(o paid) int64 { return o.Cents }
	tables.To(tables.Aggregate(counted, "gmv", func(o paid) string { return o.Province }, operators.Several(
		operators.Into(operators.Sum(cents), func(r *row, n int64) { r.GMV = money(n) }),
		operators.Into(operators.Max(cents), func(r *row, n int64) { r.Largest = money(n) }),
		operators.Into(operators.Count[paid](), func(r *row, n int64) { r.Orders = n }),
		operators.Into(operators.CountDistinct(func(o paid) int64 { return o.Buyer }), func(r *row, n int64) { r.Buyers = n }),
	)), "out", mysql.New(s.target("gmv"), table.Rows[string, row]("province")))
	return p
}

func (s settings) wide() *pipelines.Pipeline {
	type (
		item struct {
			ID    int64
			Order int64 `json:"order_id"`
			Price json.Number
		}
		order struct {
			ID     int64
			User   *int64 `json:"user_id"`
			Status string
		}
		user struct {
			ID   int64
			Name string
		}
		line = tables.Pair[item, order]
		row  struct {
			Order  int64 `db:"order_id"`
			Status string
			Buyer  *string
			Price  json.Number
		}
	)
	p := s.pipeline("wide")
	binlog := pipelines.From(p, "binlog", pull.New(s.topic("wide"), tables.Canal(nil)))
	items := tables.FromFeed(binlog, "items", "shop.items", func(i item) int64 { return i.ID })
	orders := tables.FromFeed(binlog, "orders", "shop.orders", func(o order) int64 { return o.ID })
	users := tables.FromFeed(binlog, "users", "shop.users", func(u user) int64 { return u.ID })
	lines := tables.JoinOn(items, orders, "lines", operators.Inner, func(i item) (int64, bool) { return i.Order, true })
	bought := tables.JoinOn(lines, users, "bought", operators.Left, func(l line) (int64, bool) {
		if l.Right.User == nil {
			return 0, false
		}
		return *l.Right.User, true
	})
	tables.To(tables.Map(bought, "rows", func(_ int64, b tables.Pair[line, user]) (row, error) {
		r := row{Order: b.Left.Right.ID, Status: b.Left.Right.Status, Price: b.Left.Left.Price}
		if b.HasRight {
			r.Buyer = &b.Right.Name
		}
		return r, nil
	}), "out", mysql.New(s.target("wide"), table.Rows[int64, row]("item_id")))
	return p
}

// work runs both jobs until SIGTERM.
func work(encoded string) error {
	var s settings
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return s.gmv().Run(ctx) })
	both.Go(func() error { return s.wide().Run(ctx) })
	return both.Wait()
}
