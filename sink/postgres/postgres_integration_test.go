//go:build integration

package postgres_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab/crashes"
	"github.com/sluice/sluice/internal/testing/lab/postgreslab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/sqlsink"
	"github.com/sluice/sluice/sink/internal/sqltest"
	"github.com/sluice/sluice/sink/postgres"
	"github.com/sluice/sluice/sink/sinktest"
	"github.com/sluice/sluice/sink/table"
)

func numbered(address string) sink.Sink[sinktest.Record] {
	name, url, _ := strings.Cut(address, " ")
	return postgres.New(postgres.Config{URL: url, Table: name}, sqltest.Numbered)
}

func TestMain(m *testing.M) {
	crashes.Main(numbered)
	os.Exit(m.Run())
}

func TestPostgres(t *testing.T) {
	server, err := postgreslab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	for _, statement := range []string{
		"CREATE COLLATION anycase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
		"ALTER DATABASE postgres SET synchronous_commit = off", // which the sink must override
	} {
		_, err := server.DB.Exec(statement)
		testkit.Must(t, err)
	}
	s := sqltest.Server{
		URL: server.URL, DB: server.DB, Waiting: "SELECT count(*) FROM pg_locks WHERE NOT granted",
		Sink: func(c sqlsink.Config, m table.Mapping[sqltest.Change]) sink.Sink[sqltest.Change] {
			return postgres.New(postgres.Config(c), m)
		},
		Words: strings.NewReplacer("{quote}", `"`, "{schema}", "public", "{password}", "PASSWORD", "{sessions}", "pg_stat_activity WHERE usename",
			"{commit}", "Q\x00\x00\x00\x0bCOMMIT",
			"{blob}", "bytea", "{instant}", "timestamptz", "{clock}", "timestamp", "{utc}", "Z", "{anycase}", "anycase", "{deferred}", "DEFERRABLE INITIALLY DEFERRED"),
	}
	sqltest.Run(t, s)
	for name, test := range map[string]func(*testing.T, sqltest.Server){"Types": types, "Arrays": arrays, "NameCase": nameCase, "EndlessTimes": endlessTimes, "UnfitTables": unfitTables, "NoFaultOfTheRecord": noFaultOfTheRecord, "Triggers": triggers, "RowSecurity": rowSecurity, "Copy": copying, "AbsentStandby": absentStandby} {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
	s.RunNumbered(t, numbered, &server.Daemon)
}

func types(t *testing.T, s sqltest.Server) {
	_, err := s.DB.Exec("CREATE DOMAIN short AS varchar(3); CREATE DOMAIN code AS short CHECK (VALUE <> 'no'); CREATE TYPE mood AS ENUM ('calm')")
	testkit.Must(t, err)
	b := s.Table(t, "(id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, c code, m mood, bits bit(3), tags varchar(2)[], words tsvector, doc jsonb)", "id", "c", "m", "bits", "tags", "words", "doc")
	only := func(column int, value any) sqltest.Change {
		values := make([]any, 7)
		values[0], values[column] = 8, value
		return sqltest.Insert(values...)
	}
	b.Write([]sqltest.Change{
		sqltest.Upsert(7, "abc", "calm", "101", "{ab,c}", "word", map[string]any{"a": []any{nil}}),
		only(1, "abcd"), only(1, "no"), only(2, "wild"), only(3, "1010"), only(4, "{abc}"), only(5, "'"), only(6, []any{"\x00"}), only(6, strings.Repeat("[", 1<<20)),
	}, 1, 2, 3, 4, 5, 6, 7, 8)
	b.Want("id, c, m, bits, tags, words, doc", `7|abc|calm|101|{ab,c}|'word'|{"a": [null]}`)
}

func arrays(t *testing.T, s sqltest.Server) {
	_, err := s.DB.Exec("CREATE DOMAIN moment AS timestamp; CREATE DOMAIN moments AS moment[]")
	testkit.Must(t, err)
	for _, c := range []struct {
		columnType string
		value      any
		want       string // which is empty for a refusal
	}{
		{"text[]", json.RawMessage(`["tea", "green tea"]`), `{tea,"green tea"}`},
		{"text[]", []any{"", nil, "NULL", `a"b\c`, "{,}\t", 1.5, map[string]int{"a": 1}}, `{"",NULL,"NULL","a\"b\\c","{,}` + "\t" + `",1.5,"{\"a\":1}"}`},
		{"text[]", []string{}, "{}"},
		{"text[]", []string(nil), "null"},
		{"text[]", "[0:1]={a,b}", "[0:1]={a,b}"},
		{"int[]", json.RawMessage(`[[1, 5.00], [null, true]]`), "{{1,5},{NULL,1}}"},
		{"numeric[]", json.RawMessage(`[19.90, 0.123456789012345678901]`), "{19.90,0.123456789012345678901}"},
		{"boolean[]", []bool{true, false}, "{t,f}"},
		{"moments", []string{"2025-03-01T10:00:00+0800"}, `{"2025-03-01 02:00:00"}`},
		{"jsonb[]", json.RawMessage(`["a", [1], null]`), `{"\"a\"",[1],NULL}`},
		{"bytea[]", [][]byte{{0, 0xff}}, `{"\\x00ff"}`},
		{"box[]", []string{"(1,1),(0,0)", "(2,2),(0,0)"}, "{(1,1),(0,0);(2,2),(0,0)}"},
		{"int[]", json.RawMessage(`[[1], [2, 3]]`), ""},
		{"int[]", json.RawMessage(`[[[[[[[1]]]]]]]`), ""},
		{"int[]", []float64{1.5}, ""},
		{"varchar(2)[]", []string{"abc"}, ""},
		{"text[]", []string{"\x00"}, ""},
		{"text[]", "[\"\xff\"]", ""},
	} {
		b := s.Table(t, "(id int PRIMARY KEY, items "+c.columnType+")", "id", "items")
		changes := []sqltest.Change{sqltest.Upsert(0, c.value)}
		if c.want == "" {
			testkit.WantError(t, b.Write(changes, 0)[0].Err, "column items")
			continue
		}
		for id := range 300 { // These go through COPY.
			changes = append(changes, sqltest.Insert(id+1, c.value))
		}
		b.Write(changes)
		b.Want("coalesce(items::text, 'null')", slices.Repeat([]string{c.want}, len(changes))...)
	}
}

func nameCase(t *testing.T, s sqltest.Server) {
	b := s.Table(t, `(userId int PRIMARY KEY, createdAt text, "Note" text, note text, paid_at text)`, "userId", "createdAt", "NOTE", "Note")
	b.Write([]sqltest.Change{sqltest.Upsert(1, "x", "lower", "upper")})
	b.Want(`userid, createdat, note, "Note"`, "1|x|lower|upper")
	b.Map("userId", "paidAt")
	testkit.WantError(t, b.Check(), `but there is "paid_at"`)
	b.Map("userId", "NOTE")
	testkit.WantError(t, b.Check(), "no column", "but there is")
	lower := b.Config.Table
	b.Config.Table = strings.ToUpper(lower)
	testkit.WantError(t, b.Check(), lower)
}

func endlessTimes(t *testing.T, s sqltest.Server) {
	b := s.Table(t, "(id timestamp PRIMARY KEY)", "id")
	b.Write([]sqltest.Change{sqltest.Insert("infinity"), sqltest.Insert("-infinity"), sqltest.Insert("0044-03-15 BC"), sqltest.Insert("2026-03-04 24:00:00")})
	b.Want("id", "infinity", "-infinity", "0044-03-15 00:00:00 BC", "2026-03-05 00:00:00")
}

func unfitTables(t *testing.T, s sqltest.Server) {
	b := s.Table(t, "(id int UNIQUE DEFERRABLE, n int, place serial)", "id", "n")
	b.Exec("ALTER TABLE {t} SET UNLOGGED", "CREATE UNIQUE INDEX ON {t} (id) WHERE n > 0")
	b.Mend("unlogged")
	b.Mend("no unique index")
	b.Mend("deferrable")
	b.Exec("GRANT ALL ON {t}, sluice_markers TO " + b.UseAccount())
	b.Mend("GRANT USAGE ON SEQUENCE")
	b.Write([]sqltest.Change{sqltest.Upsert(1, 1), sqltest.Upsert(1, 2)})
	b.Want("id, n", "1|2")
}

func noFaultOfTheRecord(t *testing.T, s sqltest.Server) {
	b := s.Table(t, "(id int PRIMARY KEY, place smallserial) PARTITION BY RANGE (id)", "id")
	retry := b.WantSetback(sqltest.Upsert(1))
	b.Exec("CREATE TABLE {t}_all PARTITION OF {t} DEFAULT")
	retry()
	b.Exec("SELECT setval('{t}_place_seq', 32767)")
	b.WantSetback(sqltest.Upsert(2))
	b.Want("id", "1")

	// A serial column from before PostgreSQL 10 has such a sequence.
	b = s.Table(t, "(id int PRIMARY KEY, place serial)", "id")
	b.Exec("ALTER SEQUENCE {t}_place_seq AS bigint", "SELECT setval('{t}_place_seq', 2147483647)")
	retry = b.WantSetback(sqltest.Upsert(1))
	b.Exec("ALTER TABLE {t} ALTER place TYPE bigint")
	retry()
	b.Write([]sqltest.Change{sqltest.Upsert(int64(1) << 31)}, 0)
	b.Want("id", "1")
}

func absentStandby(t *testing.T, s sqltest.Server) {
	b := s.Table(t, "(id int)", "id")
	b.Mapping.Key, b.Mapping.Op, b.Config.Timeout = nil, nil, 2*time.Second
	b.Write([]sqltest.Change{sqltest.Insert(1)})
	waitFor := func(standby string) {
		b.Exec("ALTER SYSTEM SET synchronous_standby_names = '"+standby+"'", "SELECT pg_reload_conf()")
	}
	waitFor("absent")
	defer waitFor("")
	testkit.Await(t, "commits wait for the standby", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := s.DB.ExecContext(ctx, "SET LOCAL synchronous_commit = on; COMMENT ON TABLE "+b.Config.Table+" IS 'probe'")
		return err != nil || ctx.Err() != nil
	})
	retry := b.WantSetback(sqltest.Insert(2))
	waitFor("")
	retry()
	b.Want("id", "1", "2")
}

func triggers(t *testing.T, s sqltest.Server) {
	b := s.Table(t, "(id int PRIMARY KEY, durability text)", "id")
	b.Exec(`CREATE FUNCTION {t}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		IF NEW.id = 2 THEN RAISE 'not 2'; END IF;
		IF NEW.id = 4 THEN EXECUTE 'a broken statement'; END IF;
		IF NEW.id = 5 THEN SELECT 1 INTO STRICT NEW.id WHERE false; END IF;
		ASSERT NEW.id <> 6;
		NEW.durability = current_setting('synchronous_commit'); RETURN NEW; END $$`,
		"CREATE TRIGGER t BEFORE INSERT ON {t} FOR EACH ROW EXECUTE FUNCTION {t}()")
	b.Write([]sqltest.Change{sqltest.Insert(1), sqltest.Insert(2), sqltest.Insert(3), sqltest.Insert(5), sqltest.Insert(6)}, 1, 3, 4)
	b.WantSetback(sqltest.Insert(4))
	b.Want("id, durability", "1|on", "3|on")
}

func rowSecurity(t *testing.T, s sqltest.Server) {
	b := s.Table(t, "(id int PRIMARY KEY)", "id")
	account := b.UseAccount()
	b.Config.Markers = b.Config.Table + "_markers"
	b.Exec("ALTER TABLE {t} ENABLE ROW LEVEL SECURITY", "CREATE POLICY p ON {t} USING (true) WITH CHECK (id <> 2)", "GRANT ALL ON {t} TO "+account)
	b.Mend("marker table")
	b.Write([]sqltest.Change{sqltest.Insert(1), sqltest.Insert(2), sqltest.Upsert(2), sqltest.Upsert(3)}, 1, 2)
	b.Exec("REVOKE INSERT ON {t} FROM " + account)
	b.WantSetback(sqltest.Insert(4))
	b.Want("id", "1", "3")
}

// copying writes long runs of inserts, between changes that must keep their places.
func copying(t *testing.T, s sqltest.Server) {
	texts := []string{"a\tb", "a\r\nb", `\N`, "\n\\.\n", `\x41\`, "", "😀"}
	for _, setUp := range []string{"SELECT", "ALTER TABLE {t} ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON {t} USING (true)"} {
		b := s.Table(t, "(id int PRIMARY KEY, word varchar(9), data bytea, words tsvector, way text DEFAULT substring(current_query() FROM 'COPY|INSERT'))", "id", "word", "data", "words")
		b.Exec(setUp, "GRANT ALL ON {t}, sluice_markers TO "+b.UseAccount())
		way := map[bool]string{true: "COPY", false: "INSERT"}[setUp == "SELECT"]
		changes, want := []sqltest.Change{sqltest.Upsert(1, nil, nil, nil), sqltest.Delete(1)}, []string{}
		for id := range 600 {
			text := texts[id%len(texts)]
			changes, want = append(changes, sqltest.Insert(id, text, text, nil)), append(want, fmt.Sprintf("%d|%s|%x|%s", id, text, text, way))
		}
		b.Write(append(changes, sqltest.Delete(0)))
		b.Want("id, word, encode(data, 'hex'), words, way", want[1:]...)

		b.Exec("DELETE FROM {t}")
		changes[10], changes[300], changes[590] = sqltest.Insert(-1, nil, nil, "'"), sqltest.Insert(-2, "\x00", nil, nil), sqltest.Insert(-3, "0123456789", nil, nil)
		b.Write(changes, 10, 300, 590)
	}
}
