package table_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink/internal/sqlsink"
	"github.com/sluice/sluice/sink/table"
)

func wantWritten[K comparable, V any](t *testing.T, u codec.Upsert[K, V], key []string, want string) {
	t.Helper()
	e, err := sqlsink.NewEncoder(table.Rows[K, V](key...))
	testkit.Must(t, err)
	record, err := e.Encode(nil, u)
	testkit.Must(t, err)
	if got := e.Layout.Show(record); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRowsFindsItsColumnsByName(t *testing.T) {
	type (
		place   struct{ Shop, Day string }
		stamped struct{ Changed time.Time }
		line    struct {
			stamped
			Shop   string
			Price  json.Number `json:"amount,omitempty"`
			Note   *string     `db:"remark" json:"note"`
			Secret string      `db:"-"`
			Kg     float32
			Wait   time.Duration
			Tags   []string
		}
	)
	full := line{stamped{time.Unix(0, 0)}, "not the key's", "1.10", nil, "hidden", 0.1, 5, []string{"a"}}
	wantWritten(t, codec.Upsert[place, line]{Key: place{"east", "Monday"}, Row: full}, nil,
		`{"op":"upsert","row":{"amount":1.10,"changed":"1970-01-01T00:00:00Z","day":"Monday","kg":0.1,"remark":null,"shop":"east","tags":"[\"a\"]","wait":5}}`)
	wantWritten(t, codec.Upsert[string, line]{Key: "east", Deletes: true}, []string{"shop"}, `{"op":"delete","row":{"shop":"east"}}`)
	wantWritten(t, codec.Upsert[place, int]{Key: place{"x", "y"}, Row: 7}, []string{"a", "b"}, `{"op":"upsert","row":{"a":"x","b":"y","value":7}}`)
}
