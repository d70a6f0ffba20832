//go:build integration

package changefeed

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

const queues = 4

// A record is a row as Canal has it, with each value as text or null.
type record = map[string]any

var columnTypes = map[string]map[string]string{
	"items":  {"id": "bigint", "order_id": "bigint", "price": "decimal(18,2)"},
	"orders": {"id": "bigint", "user_id": "bigint", "status": "varchar(20)"},
	"users":  {"id": "bigint", "name": "varchar(80)"},
}

// A shop makes random changes to its database, and sends a message for each.
type shop struct {
	t        *testing.T
	db       *sql.DB
	producer *rocketmq.Producer
	random   *rand.Rand
	// prefix begins the names of its topics.
	prefix string
	// sizes bounds the ids of each table.
	sizes      map[string]int64
	rows       map[string]map[int64]record
	changes    int64
	statements []string
	unsent     map[rocketmq.Queue][]rocketmq.Outgoing
	sent       map[rocketmq.Queue]int64
}

func newShop(t *testing.T, db *sql.DB, producer *rocketmq.Producer, changes int64) *shop {
	s := &shop{
		t: t, db: db, producer: producer, random: rand.New(rand.NewPCG(1, 2)),
		sizes:  map[string]int64{"items": changes / 5, "orders": changes / 15, "users": changes / 100, "sales": changes / 5},
		rows:   map[string]map[int64]record{"items": {}, "orders": {}, "users": {}},
		unsent: map[rocketmq.Queue][]rocketmq.Outgoing{}, sent: map[rocketmq.Queue]int64{},
	}
	s.run("CREATE TABLE sales (id bigint PRIMARY KEY, province varchar(40), buyer bigint, amount decimal(18,2), status varchar(20))")
	for name, types := range columnTypes {
		columns := ""
		for column, kind := range types {
			columns += column + " " + kind + ", "
		}
		s.run("CREATE TABLE %s (%sPRIMARY KEY (id))", name, columns)
	}
	return s
}

func (s *shop) run(format string, args ...any) {
	s.statements = append(s.statements, fmt.Sprintf(format, args...))
}

func (s *shop) count(rows string) (n int64) {
	testkit.Must(s.t, s.db.QueryRowContext(s.t.Context(), "SELECT count(*) FROM ("+rows+") counted").Scan(&n))
	return n
}

func (s *shop) idOf(table string) int64 { return s.random.Int64N(s.sizes[table]) }

func (s *shop) status() string {
	return []string{"created", "paid", "paid", "refunded"}[s.random.IntN(4)]
}

// change makes so many for each of the two jobs.
func (s *shop) change(n int64) {
	for range n {
		s.changes++
		s.changeSale()
		s.changeRow([]string{"items", "items", "items", "items", "orders", "orders", "users"}[s.random.IntN(7)])
	}
	s.flush()
}

// changeSale sends to any queue. The rare provinces come and go.
func (s *shop) changeSale() {
	o := sale{s.idOf("sales"), s.changes, fmt.Sprint("省", s.random.IntN(30)), s.idOf("users"), money(s.random.Int64N(1_000_000)), s.status()}
	if s.random.IntN(100) == 0 {
		o.Province = fmt.Sprint("rare ", s.random.Int64N(s.sizes["users"]))
	}
	s.run("REPLACE INTO sales VALUES (%d, '%s', %d, %s, '%s')", o.ID, o.Province, o.Buyer, o.Amount, o.Status)
	s.send("gmv", s.random.Int64N(queues), o)
}

func (s *shop) newRecord(table string, id int64) record {
	text := func(n int64) string { return strconv.FormatInt(n, 10) }
	switch {
	case table == "items":
		return record{"id": text(id), "order_id": text(s.idOf("orders")), "price": money(s.random.Int64N(100_000)).String()}
	case table == "users":
		return record{"id": text(id), "name": fmt.Sprint("用户", s.changes)}
	case s.random.IntN(10) == 0:
		return record{"id": text(id), "user_id": nil, "status": s.status()}
	}
	return record{"id": text(id), "user_id": text(s.idOf("users")), "status": s.status()}
}

// changeRow inserts, updates, moves or deletes a row. Its message goes by its new key, as Canal's does.
func (s *shop) changeRow(table string) {
	rows, id := s.rows[table], s.idOf(table)
	before, next := rows[id], id
	if other := s.idOf(table); before != nil && rows[other] == nil && s.random.IntN(4) == 0 {
		next = other
	}
	after := s.newRecord(table, next)
	delete(rows, id)
	switch {
	case before == nil:
		rows[id] = after
		s.run("INSERT INTO %s SET %s", table, assignments(after))
		s.log(table, "INSERT", id, []record{after}, nil)
	case s.random.IntN(6) == 0:
		s.run("DELETE FROM %s WHERE id = %d", table, id)
		s.log(table, "DELETE", id, []record{before}, nil)
	default:
		rows[next] = after
		s.run("UPDATE %s SET %s WHERE id = %d", table, assignments(after), id)
		maps.DeleteFunc(before, func(column string, value any) bool { return after[column] == value })
		s.log(table, "UPDATE", next, []record{after}, []record{before})
	}
}

func assignments(r record) string {
	var parts []string
	for column, value := range r {
		parts = append(parts, column+" = "+strings.Replace(fmt.Sprintf("'%v'", value), "'<nil>'", "NULL", 1))
	}
	return strings.Join(parts, ", ")
}

func (s *shop) truncate(table string) {
	s.changes++
	clear(s.rows[table])
	s.run("TRUNCATE %s", table)
	s.log(table, "TRUNCATE", 0, nil, nil)
}

func (s *shop) log(table, kind string, id int64, data, old []record) {
	at := 1_700_000_000_000 + s.changes
	s.send("wide", id%queues, map[string]any{
		"id": s.changes, "ts": at, "es": at / 1000 * 1000, "database": "shop", "table": table, "type": kind,
		"isDdl": data == nil, "mysqlType": columnTypes[table], "data": data, "old": old,
	})
}

func (s *shop) send(topic string, queue int64, message any) {
	body, err := json.Marshal(message)
	testkit.Must(s.t, err)
	to := rocketmq.Queue{Topic: s.prefix + topic, Broker: "broker-a", ID: int(queue)}
	s.unsent[to] = append(s.unsent[to], rocketmq.Outgoing{Body: body})
}

// flush sends some batches again after the one that follows them.
func (s *shop) flush() {
	for statements := range slices.Chunk(s.statements, 1000) {
		_, err := s.db.ExecContext(s.t.Context(), "BEGIN NOT ATOMIC START TRANSACTION; "+strings.Join(statements, "; ")+"; COMMIT; END")
		testkit.Must(s.t, err)
	}
	for to, messages := range s.unsent {
		batches := slices.Collect(slices.Chunk(messages, 100))
		for _, batch := range append(batches, batches[0]) {
			_, err := s.producer.SendTo(s.t.Context(), to, batch...)
			testkit.Must(s.t, err)
			s.sent[to] += int64(len(batch))
		}
	}
	s.statements = nil
	clear(s.unsent)
}
