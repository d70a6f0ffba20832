//go:build integration

package mysql_test

import (
	"crypto/tls"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/crashes"
	"github.com/sluice/sluice/internal/testing/lab/mysqllab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/sqlsink"
	"github.com/sluice/sluice/sink/internal/sqltest"
	"github.com/sluice/sluice/sink/mysql"
	"github.com/sluice/sluice/sink/sinktest"
	"github.com/sluice/sluice/sink/table"
)

func numbered(address string) sink.Sink[sinktest.Record] {
	name, url, _ := strings.Cut(address, " ")
	return mysql.New(mysql.Config{URL: url, Table: name}, sqltest.Numbered)
}

func TestMain(m *testing.M) {
	crashes.Main(numbered)
	os.Exit(m.Run())
}

func TestMySQL(t *testing.T) {
	certificates, err := lab.NewCertificates()
	testkit.Must(t, err)
	folder, flags := t.TempDir(), []string{"--max-allowed-packet=1M"}
	for name, data := range map[string][]byte{"ssl-cert": certificates.Server.Certificate, "ssl-key": certificates.Server.Key, "ssl-ca": certificates.Authority} {
		path := filepath.Join(folder, name)
		testkit.Must(t, os.WriteFile(path, data, 0o600))
		flags = append(flags, "--"+name+"="+path)
	}
	server, err := mysqllab.Start(t.Context(), folder, flags...)
	testkit.Must(t, err)
	defer server.Close()
	s := sqltest.Server{
		URL: server.URL, DB: server.DB, HoldsNUL: true,
		Waiting: "SELECT count FROM information_schema.innodb_metrics WHERE name = 'lock_row_lock_current_waits'",
		Sink: func(c sqlsink.Config, m table.Mapping[sqltest.Change]) sink.Sink[sqltest.Change] {
			return mysql.New(mysql.Config{URL: c.URL, Password: c.Password, Table: c.Table, Markers: c.Markers, Zone: c.Zone, Connections: c.Connections, Timeout: c.Timeout}, m)
		},
		Words: strings.NewReplacer("{quote}", "`", "{schema}", "lab", "{password}", "IDENTIFIED BY", "{sessions}", "information_schema.processlist WHERE user",
			"{commit}", "\x03COMMIT",
			"{blob}", "blob", "{instant}", "timestamp(6) NULL", "{clock}", "datetime(6)", "{utc}", "", "{anycase}", "utf8mb4_general_ci", "{deferred}", ""),
	}
	sqltest.Run(t, s)
	for name, test := range map[string]func(*testing.T, sqltest.Server){"Types": types, "NarrowCharacterSet": narrowCharacterSet, "Packets": packets, "UnfitTables": unfitTables, "Triggers": triggers, "SpentCounter": spentCounter} {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
	t.Run("TLS", func(t *testing.T) { overTLS(t, s, certificates.ClientTLS()) })
	s.RunNumbered(t, numbered, &server.Daemon)
}

func types(t *testing.T, s sqltest.Server) {
	b := s.Table(t, "(id bigint unsigned AUTO_INCREMENT PRIMARY KEY, bits bit(3), mood enum('calm', 'a b'), made timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP)", "ID", "bits", "mood")
	b.Write([]sqltest.Change{
		sqltest.Upsert(0, true, "a b"), sqltest.Upsert(uint64(math.MaxUint64-2), "5", "calm"), sqltest.Upsert("18446744073709551614", 0, nil),
		sqltest.Upsert(-1, 0, nil), sqltest.Upsert(1, 8, nil), sqltest.Upsert(2, 0, "wild"), sqltest.Delete(uint64(math.MaxUint64 - 1)),
	}, 3, 4, 5)
	b.Want("id, bits + 0, mood", "0|1|a b", "18446744073709551613|5|calm")

	b = s.Table(t, "(id int PRIMARY KEY, clock datetime, instant timestamp NULL)", "id", "clock", "instant")
	b.Write([]sqltest.Change{sqltest.Upsert(1, "2026-03-00", "0000-00-00 00:00:00")})
	b.Want("clock, instant", "2026-03-00 00:00:00|0000-00-00 00:00:00")

	for _, columnType := range []string{"binary(4)", "varbinary(4)"} {
		b = s.Table(t, "(id "+columnType+" PRIMARY KEY)", "id")
		b.Write([]sqltest.Change{sqltest.Upsert("\xff\x00a"), sqltest.Upsert("abcd"), sqltest.Delete("\xff\x00a")})
		b.Want("hex(id)", "61626364")
	}
	b = s.Table(t, "(id binary(4) PRIMARY KEY)", "id")
	b.Write([]sqltest.Change{sqltest.Upsert("abcd"), sqltest.Delete("abcde")}, 1)
	b.Want("hex(id)", "61626364")
}

// narrowCharacterSet has a row with the key that the server would put for a character that it lacks.
func narrowCharacterSet(t *testing.T, s sqltest.Server) {
	for _, set := range []string{"utf8mb3", "latin1"} {
		b := s.Table(t, "(id varchar(9) CHARACTER SET "+set+" PRIMARY KEY)", "id")
		b.Write([]sqltest.Change{sqltest.Upsert("?"), sqltest.Upsert("é"), sqltest.Upsert("😀"), sqltest.Delete("😀")}, 2, 3)
		b.Want("id", "?", "é")
	}
}

func packets(t *testing.T, s sqltest.Server) {
	b := s.Table(t, "(id int PRIMARY KEY, body longtext)", "id", "body")
	refused := b.Write([]sqltest.Change{
		sqltest.Upsert(1, strings.Repeat("x", 1<<20-100)), sqltest.Upsert(2, strings.Repeat("x", 1<<20)), sqltest.Upsert(3, strings.Repeat("x", 600_000)),
	}, 1)
	testkit.WantError(t, refused[1].Err, "max_allowed_packet")
	b.Want("id, length(body)", "1|1048476", "3|600000")
}

func unfitTables(t *testing.T, s sqltest.Server) {
	b := s.Table(t, "(id varchar(9), UNIQUE (id(3))) ENGINE=MyISAM", "id")
	b.Mend("MyISAM, has no transactions")
	b.Mend("no unique index")
	b.Config.Markers = "odd_markers"
	b.Exec("CREATE TABLE odd_markers (job char(50), sink char(50), task char(50), checkpoint bigint, format int) ENGINE=MyISAM")
	b.Mend("marker table", "has no transactions")
	b.Mend("marker table", "no unique index")

	b.Exec("SET GLOBAL innodb_flush_log_at_trx_commit = 2")
	defer b.Exec("SET GLOBAL innodb_flush_log_at_trx_commit = 1")
	testkit.Must(t, b.Check())
	if !b.Log.Has("innodb_flush_log_at_trx_commit = 2") {
		t.Errorf("the log has no warning: %s", &b.Log)
	}
}

func triggers(t *testing.T, s sqltest.Server) {
	b := s.Table(t, "(id int PRIMARY KEY)", "id")
	b.Exec("CREATE TRIGGER {t} BEFORE INSERT ON {t} FOR EACH ROW IF NEW.id = 2 THEN SIGNAL SQLSTATE '45000'; ELSEIF NEW.id = 4 THEN DELETE FROM missing; " +
		"ELSEIF NEW.id = 6 THEN SET NEW.id = YEAR(STR_TO_DATE('never', '%Y')); ELSEIF NEW.id > 4 THEN SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 30001; END IF")
	b.Write([]sqltest.Change{sqltest.Insert(1), sqltest.Insert(2), sqltest.Insert(3), sqltest.Insert(5), sqltest.Insert(6)}, 1, 3, 4)
	b.WantSetback(sqltest.Insert(4))
	b.Want("id", "1", "3")

	b = s.Table(t, "(id int PRIMARY KEY)", "id")
	b.Exec("CREATE TRIGGER {t} BEFORE INSERT ON {t} FOR EACH ROW SET @n = (SELECT id FROM (SELECT 1 AS id) a, (SELECT 2 AS id) b)")
	b.WantSetback(sqltest.Insert(1))
}

func spentCounter(t *testing.T, s sqltest.Server) {
	for _, change := range []func(...any) sqltest.Change{sqltest.Insert, sqltest.Upsert} {
		b := s.Table(t, "(place tinyint AUTO_INCREMENT PRIMARY KEY, n int UNIQUE, other int UNIQUE) AUTO_INCREMENT=127", "n", "other")
		b.Write([]sqltest.Change{change(1, 1)})
		retry := b.WantSetback(change(2, 2))
		b.Exec("ALTER TABLE {t} MODIFY place int AUTO_INCREMENT")
		retry()
		b.Write([]sqltest.Change{sqltest.Upsert(2, 3), sqltest.Upsert(4, 1)}, 1)
		b.Want("n, other", "1|1", "2|3")
	}
}

func overTLS(t *testing.T, s sqltest.Server, trusting *tls.Config) {
	b := s.Table(t, "(id int PRIMARY KEY)", "id")
	account := b.UseAccount()
	b.Exec("GRANT ALL ON lab.* TO "+account, "ALTER USER "+account+" REQUIRE X509")
	check := func(secure *tls.Config) error {
		return mysql.New(mysql.Config{URL: b.Config.URL, Password: b.Config.Password, TLS: secure, Table: b.Config.Table}, b.Mapping).Check(t.Context(), b.Task.Job)
	}
	testkit.Must(t, check(trusting))
	testkit.WantError(t, check(nil), "Access denied")
	testkit.WantError(t, check(&tls.Config{Certificates: trusting.Certificates}), "unknown authority")
}
