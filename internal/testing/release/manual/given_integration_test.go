//go:build integration

package manual

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source/file"
)

// What the snippets take as given.
type (
	Order struct {
		ID, Shop, Status, Price string
		Cents                   int64
		Placed, Paid            time.Time
		Items                   []Item
		Cancelled               bool
	}
	order = Order
	Item  struct{ SKU string }
)

var (
	noon   = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	first  = Order{ID: "a", Shop: "east", Status: "paid", Price: "12.50", Cents: 1250, Placed: noon, Paid: noon, Items: []Item{{"tea"}}}
	second = Order{ID: "b", Shop: "west", Status: "open", Price: "0.99", Cents: 99, Placed: noon.Add(5 * time.Hour), Items: []Item{}}
)

func placed(o Order) (time.Time, error) { return o.Placed, nil }

// jobOf moves the test to an empty folder, and begins a job there that reads the orders from in/orders.jsonl.
func jobOf(t *testing.T, orders ...Order) (*pipelines.Pipeline, pipelines.Stream[Order]) {
	p := jobWithFiles(t, orders...)
	return p, pipelines.From(p, "orders", file.Lines(file.Config{Path: "in/orders.jsonl"}, codec.JSON[Order]()), pipelines.EventTime(placed, 0))
}

func jobWithFiles(t *testing.T, orders ...Order) *pipelines.Pipeline {
	t.Chdir(t.TempDir())
	testkit.Must(t, os.Mkdir("in", 0o700))
	var lines strings.Builder
	for _, o := range orders {
		lines.WriteString(asJSON(t, o) + "\n")
	}
	testkit.Must(t, os.WriteFile("in/orders.jsonl", []byte(lines.String()), 0o600))
	return pipelines.New(pipelines.Config{Name: "shown"})
}

func asJSON(t *testing.T, o Order) string {
	text, err := json.Marshal(o)
	testkit.Must(t, err)
	return string(text)
}

func onlyFile(t *testing.T, pattern string) []byte {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) != 1 {
		t.Fatalf("%s matches %v", pattern, paths)
	}
	content, err := os.ReadFile(paths[0])
	testkit.Must(t, err)
	return content
}

func want[T any](t *testing.T, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("got %v, want %v", got, wanted)
	}
}

// forward makes a server answer at the port that a snippet names. If that is taken, the snippet does not run.
func forward(t *testing.T, port, server string) {
	testkit.Relay(t, "127.0.0.1:"+port, server, func(client, upstream net.Conn) {
		go testkit.Pipe(upstream, client)
		testkit.Pipe(client, upstream)
	})
}
