package sqlsink_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/mysql"
	"github.com/sluice/sluice/sink/postgres"
	"github.com/sluice/sluice/sink/table"
)

var (
	id      = table.Int("id", func(n int) int { return n })
	mapping = table.Mapping[int]{Columns: []table.Column[int]{id}}
)

func TestAMalformedURLStopsTheJobAndKeepsItsPassword(t *testing.T) {
	for _, url := range []string{
		"KIND://u:hunter2%zz@127.0.0.1:1/db", "KIND://u:hunter2/x@127.0.0.1:1/db", "KIND://127.0.0.1:1/hunter2@127.0.0.1:1/db",
		"KIND://127.0.0.1:1?hunter2@127.0.0.1:1/db", "KIND://127.0.0.1:1#hunter2@127.0.0.1:1/db", "KIND://u:hunter2/db", "KIND:u:hunter2@127.0.0.1:1",
		"u:hunter2@tcp(127.0.0.1:1)/db", "host=127.0.0.1 port=1 password=hunter2", "redis://u:hunter2@127.0.0.1:1", "",
		"KIND://u:hunter2@127.0.0.1:1/db?sslmode=odd", "KIND://u@127.0.0.1:1/db?password=hunter2&connect_timeout=odd", "KIND://u@127.0.0.1:1/db?password=hunter2%zz",
		"KIND://u@127.0.0.1:1/db?password=x=hunter2",
	} {
		for _, s := range []sink.Sink[int]{
			postgres.New(postgres.Config{URL: strings.Replace(url, "KIND", "postgres", 1), Table: "t"}, mapping),
			mysql.New(mysql.Config{URL: strings.Replace(url, "KIND", "mysql", 1), Table: "t"}, mapping),
		} {
			if err := s.Check(t.Context(), sink.Job{}); !errors.Is(err, sink.ErrPermanent) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s gives %v", url, err)
			}
		}
	}
}

func TestAPostgresURLMayNameSeveralHostsOrASocket(t *testing.T) {
	for _, url := range []string{"postgresql://u@127.0.0.1:1,127.0.0.1:2/db?target_session_attrs=read-write", "postgres:///db?host=/run/postgresql", "postgres://u:a@b@[::1]:1/db"} {
		_, err := postgres.New(postgres.Config{URL: url, Table: "t"}, mapping).Describe()
		testkit.Must(t, err)
	}
}

func TestDescribeNamesWhatIsWrong(t *testing.T) {
	const url = "postgres://127.0.0.1:1/db"
	for want, config := range map[string]postgres.Config{
		`the table name is ""`:       {URL: url},
		`the table name is "a.b.c"`:  {URL: url, Table: "a.b.c"},
		`the table name is "a\x00"`:  {URL: url, Table: "t", Markers: "a\x00"},
		`the zone is "far"`:          {URL: url, Table: "t", Zone: time.FixedZone("far", 20*3600)},
		`the zone is "odd"`:          {URL: url, Table: "t", Zone: time.FixedZone("odd", 90)},
		"may differ between workers": {URL: url, Table: "t", Zone: time.Local},
		"at least one connection":    {URL: url, Table: "t", Connections: -1},
	} {
		_, err := postgres.New(config, mapping).Describe()
		testkit.WantError(t, err, want)
	}
	for want, mapping := range map[string]table.Mapping[int]{
		"at least one column":     {},
		`"id" is empty, repeated`: {Columns: []table.Column[int]{id, id}},
		`"" is empty`:             {Columns: []table.Column[int]{{}}},
		`names "id" twice`:        {Columns: []table.Column[int]{id}, Key: []string{"id", "id"}},
	} {
		_, err := postgres.New(postgres.Config{URL: url, Table: "t"}, mapping).Describe()
		testkit.WantError(t, err, want)
	}
}
