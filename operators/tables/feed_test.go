package tables_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/pipelinetest"
)

var shanghai = time.FixedZone("", 8*3600)

// A feedRig reads one table of a feed on two queues.
type feedRig[V any] struct {
	*pipelinetest.Kit
	*pipelinetest.Topic[string]
	pipelinetest.Table[int64, V]
}

func readFeed[V any](t *testing.T, format codec.Codec[tables.Feed], table string, key func(V) int64) feedRig[V] {
	kit, p := pipelinetest.New(t), pipelines.New(pipelines.Config{Name: "feed"})
	r := feedRig[V]{kit, pipelinetest.NewTopic[string](kit, 2), pipelinetest.NewTable[int64, V](kit)}
	messages := operators.Map(pipelines.From(p, "texts", r.Topic), "decode", func(text string) (f tables.Feed, err error) {
		err = format.Decode([]byte(text), &f)
		return f, err
	})
	tables.To(tables.FromFeed(messages, "table", table, key), "out", r.Table)
	kit.Start(p)
	return r
}

func userID(u user) int64 { return u.ID }

// canal is a message of a batch, whose number is its time too.
func canal(batch int, table, kind, data, old string) string {
	return fmt.Sprintf(`{"id":%d,"ts":%[1]d,"es":%[1]d,"database":"shop","table":%q,"type":%q,"isDdl":%v,"mysqlType":{"id":"bigint(20)"},"data":%s,"old":%s}`,
		batch, table, kind, data == "null", data, old)
}

func TestCanalFollowsKeysRepeatsAndTruncation(t *testing.T) {
	r := readFeed(t, tables.Canal(nil), "shop.users", userID)
	first := canal(1, "users", "INSERT", `[{"id":"1","name":"Ann"},{"id":"2","name":"Bo"},{"id":"3","name":"Cy"}]`, "null")
	r.Push(0, first, canal(2, "other", "INSERT", `[{"id":"9"}]`, "null"), canal(3, "users", "ALTER", "null", "null"))
	r.Push(1, canal(4, "users", "UPDATE", `[{"id":"4","name":"Cy"},{"id":"3","name":"Bo"}]`, `[{"id":"3"},{"id":"2"}]`))
	r.Push(0, first)
	want(t, r.Rows(), map[int64]user{1: {1, "Ann", false}, 3: {3, "Bo", false}, 4: {4, "Cy", false}})

	r.Push(1, canal(7, "users", "INSERT", `[{"id":"5","name":"after"}]`, "null"))
	r.Push(0, canal(6, "users", "TRUNCATE", "null", "null"))
	r.Checkpoint()
	r.Crash()
	r.Push(1, canal(5, "users", "INSERT", `[{"id":"6","name":"before"}]`, "null"))
	want(t, r.Rows(), map[int64]user{5: {5, "after", false}})
}

func TestCanalGoesByItsLogAndNotByWhenAStatementBegan(t *testing.T) {
	r := readFeed(t, tables.Canal(nil), "users", userID)
	const message = `{"id":1,"ts":%d,"es":%d,"table":"users","type":"UPDATE","mysqlType":{"id":"int"},"data":[{"id":"%d","name":%q}],"old":[%s]}`
	r.Push(0, fmt.Sprintf(message, 50, 11000, 1, "first", "{}"), fmt.Sprintf(message, 50, 10000, 1, "waited for its lock", "{}"))
	// One batch is spread over the queues in no order. A row that has moved was changed before that.
	r.Push(1, fmt.Sprintf(message, 49, 12000, 3, "moved", `{"id":"2"}`))
	r.Push(0, fmt.Sprintf(message, 51, 12000, 2, "moved", "{}"))
	want(t, r.Rows(), map[int64]user{1: {1, "waited for its lock", false}, 3: {3, "moved", false}})
}

type everything struct {
	ID           int64
	Huge         uint64
	Price        json.Number
	PriceText    string `json:"price_text"`
	Ratio        float64
	Flag         bool
	Bits         uint64
	Picture, Pad []byte
	Size, Tags   string
	Seen         time.Time
	Born, Span   string
	Extra        struct{ A []int }
	Raw          string
	Note         *string
}

func TestEveryMySQLTypeArrivesAsItWas(t *testing.T) {
	wanted := everything{
		9007199254740993, 18446744073709551615, "-12345678901234567890.10", "5.00", 1e10, true, 258, []byte("\x89P\x00\xff"), []byte("a\x00\x00"), "it's, large", "a,c",
		time.Date(2026, 3, 4, 10, 0, 1, 5000, shanghai), "1969-12-31", "-838:59:59", struct{ A []int }{[]int{1}}, `"x"`, nil,
	}
	field := func(name, kind, logical string) string {
		return fmt.Sprintf(`{"field":%q,"type":%q,"name":%q,"parameters":{"scale":"2"}}`, name, kind, logical)
	}
	const decimal = "org.apache.kafka.connect.data.Decimal"
	for name, test := range map[string]struct {
		format codec.Codec[tables.Feed]
		text   string
	}{
		"Canal": {tables.Canal(shanghai), `{"type":"INSERT","table":"t","sqlType":{"size":4,"tags":-7},
			"mysqlType":{"id":"bigint","huge":"bigint(20) unsigned","price":"decimal(30,2)","price_text":"DECIMAL(3,2)","ratio":"double","flag":"tinyint(1)","bits":"bit(9)",
				"picture":"longblob","pad":"binary(3)","size":"enum('1','it''s, large')","tags":"set('a','b','c')","seen":"datetime(6)","born":"date","span":"time",
				"extra":"json","raw":"json","note":"text","unused":"int"},
			"data":[{"id":"9007199254740993","huge":"18446744073709551615","price":"-12345678901234567890.10","price_text":"5.00","ratio":"1.0E10","flag":"1","bits":"258",
				"picture":"\u0089P\u0000ÿ","pad":"a","size":"2","tags":"5","seen":"2026-03-04 10:00:01.000005","born":"1969-12-31","span":"-838:59:59",
				"extra":"{\"a\": [1]}","raw":"\"x\"","note":null,"unused":"?"}]}`},
		"Debezium": {tables.Debezium(shanghai), `{"schema":{"fields":[{"field":"after","fields":[` +
			field("price", "bytes", decimal) + "," + field("price_text", "bytes", decimal) + "," + field("bits", "bytes", "io.debezium.data.Bits") + "," +
			field("picture", "bytes", "") + "," + field("pad", "bytes", "") + "," + field("seen", "int64", "io.debezium.time.MicroTimestamp") + "," +
			field("born", "int32", "io.debezium.time.Date") + "," + field("span", "int64", "io.debezium.time.MicroTime") + "," +
			field("extra", "string", "io.debezium.data.Json") + "," + field("raw", "string", "io.debezium.data.Json") + `]}]},
			"payload":{"op":"r","source":{"table":"t"},"after":{"id":9007199254740993,"huge":18446744073709551615,"price":"vRLtxPQn38Xu","price_text":"AfQ=","ratio":1.0E10,"flag":1,
				"bits":"AgE=","picture":"iVAA/w==","pad":"YQAA","size":"it's, large","tags":"a,c","seen":1772618401000005,"born":-1,"span":-3020399000000,
				"extra":"{\"a\": [1]}","raw":"\"x\"","note":null}}}`},
	} {
		r := readFeed(t, test.format, "", func(e everything) int64 { return e.ID })
		r.Push(0, test.text)
		got := r.Rows()[wanted.ID]
		if got.Seen.Equal(wanted.Seen) {
			got.Seen = wanted.Seen
		}
		t.Run(name, func(t *testing.T) { want(t, got, wanted) })
	}
}

func TestDebeziumFollowsASnapshotAndItsChanges(t *testing.T) {
	r := readFeed(t, tables.Debezium(nil), "shop.users", userID)
	event := func(at int, op, before, after string) string {
		return fmt.Sprintf(`{"op":%q,"ts_ms":%d,"source":{"db":"shop","schema":"public","table":"users"},"before":%s,"after":%s}`, op, at, before, after)
	}
	r.Push(1, event(3, "u", "null", `{"id":1,"name":"changed"}`), event(4, "d", `{"id":2,"name":null}`, "null"), "", "null", `{"schema":null,"payload":null}`, `{"ts_ms":5}`)
	r.Push(0, event(1, "r", "null", `{"id":1,"name":"Ann"}`), event(1, "r", "null", `{"id":2,"name":"Bo"}`), event(2, "r", "null", `{"id":3,"name":"Cy"}`))
	want(t, r.Rows(), map[int64]user{1: {1, "changed", false}, 3: {3, "Cy", false}})
	r.Push(0, event(6, "t", "null", "null"))
	want(t, r.Rows(), map[int64]user{})
}

func TestChangesThatAreWrittenAsDebeziumReadBack(t *testing.T) {
	reader, format := readFeed(t, tables.Debezium(nil), "users", userID), tables.AsDebezium[int64, user]("users")
	r := newRig(t, pipelines.Config{})
	people, users := r.users()
	out := pipelinetest.NewSink[codec.Change[int64, user]](r.Kit)
	pipelines.To(tables.Changes(users, "changes"), "feed", out)
	start(r, r.orders)
	people.Push(0, user{ID: 1, Name: "Ann"}, user{ID: 2, Name: "Bo"}, user{ID: 1, Name: "Ann"}, user{ID: 1, Name: "Cy"}, user{ID: 2, Gone: true})
	changes := out.Records()
	for i := range changes {
		text, err := format.Encode(nil, changes[len(changes)-1-i]) // in the worst order, and within one millisecond
		testkit.Must(t, err)
		reader.Push(i%2, string(text))
	}
	want(t, len(changes), 4)
	want(t, reader.Rows(), map[int64]user{1: {1, "Cy", false}})
}

func TestAFeedThatCannotBeReadSaysWhy(t *testing.T) {
	insert := func(table string) string { return canal(1, table, "INSERT", `[{"id":"1"}]`, "null") }
	for _, test := range []struct {
		format       codec.Codec[tables.Feed]
		table, cause string
		texts        []string
	}{
		{tables.Canal(nil), "", `has the tables "shop.a" and "shop.b"; name one`, []string{insert("a"), insert("b")}},
		{tables.Canal(nil), "a_*", "cannot be told from the others", []string{insert("a_1"), insert("a_2"), canal(2, "a_1", "TRUNCATE", "null", "null")}},
		{tables.Canal(nil), "", "flatMessage=true", []string{"\x08\x01"}},
		{tables.Canal(nil), "", "it is not Canal's", []string{`{"op":"c"}`}},
		{tables.Canal(nil), "", `row 2 of the message: column id: "x" is no number`, []string{canal(1, "a", "INSERT", `[{"id":"1"},{"id":"x"}]`, "null")}},
		{tables.Debezium(nil), "", "read it as JSON with a key", []string{`{"id":1,"name":"flat"}`}},
		{tables.Debezium(nil), "", "REPLICA IDENTITY FULL", []string{`{"op":"u","after":{"id":1,"name":"__debezium_unavailable_value"}}`}},
		{tables.Debezium(nil), "", "has no row before it", []string{`{"op":"d","before":null}`}},
	} {
		r := readFeed(t, test.format, test.table, userID)
		r.Push(0, test.texts...)
		testkit.WantError(t, r.Err(), fmt.Sprint("offset ", len(test.texts)-1), test.cause)
	}
}
