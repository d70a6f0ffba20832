//go:build integration

package sqltest

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/testing/lab/daemon"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
)

var advice = regexp.MustCompile(`run: (.*)$`)

// Mend expects Check to stop the job, and runs the statements that its error gives.
func (b *Table) Mend(parts ...string) {
	b.t.Helper()
	text := b.wantUnfit(parts...)
	found := advice.FindStringSubmatch(text)
	if found == nil {
		b.t.Fatalf("the error gives no statement: %s", text)
	}
	b.Exec(strings.Split(strings.NewReplacer("<type>", "int", "<value>", "0").Replace(found[1]), "; ")...)
}

func preflight(t *testing.T, s Server) {
	b := s.Table(t, "(id int, needed int NOT NULL, twice int GENERATED ALWAYS AS (id * 2) STORED, UNIQUE (id, needed))", "id", "n")
	b.Mend("there is no column", "ADD COLUMN")
	b.Mend("needs a value in every row")
	b.Mend("no unique index")
	b.Write([]Change{Upsert(1, 2)})
	b.Want("id, n, needed, twice", "1|2|0|2")

	b.Map("id", "twice")
	b.wantUnfit("is generated")
	b.Map("id", "n")
	b.Exec("CREATE VIEW {t}_view AS SELECT id, n FROM {t}")
	b.Config.Table += "_view"
	b.wantUnfit("it is a view")
	b.Config.Table = s.Words.Replace("{schema}.") + newName()
	b.Mend("CREATE TABLE")
	testkit.Must(t, b.Check())

	b.Config.Markers = b.Config.Table
	b.wantUnfit("marker table")
}

func rights(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY, n int)", "id", "n")
	account := b.UseAccount()
	b.Config.Markers = newName()
	b.Exec("GRANT SELECT, INSERT, UPDATE ON {t} TO " + account)
	b.Mend("GRANT SELECT, INSERT, UPDATE, DELETE")
	b.Mend("marker table", "CREATE TABLE", "GRANT")
	b.Write([]Change{Upsert(1, 1), Upsert(2, 2), Delete(1)})

	b.Exec("REVOKE INSERT ON {t} FROM " + account)
	retry := b.WantSetback(Upsert(3, 3))
	b.Mend("GRANT")
	retry()
	b.Want("id", "2", "3")

	b.Exec("REVOKE UPDATE ON " + b.Config.Markers + " FROM " + account)
	b.Mend("marker table", "GRANT")
	b.Exec("REVOKE SELECT, UPDATE, DELETE ON {t} FROM " + account)
	b.Mapping.Op = nil
	b.wantUnfit("GRANT SELECT, INSERT, UPDATE ON")
	b.Mapping.Key, b.writer = nil, nil
	b.Write([]Change{Insert(4, 4)})
	b.Want("id", "2", "3", "4")
}

func secrets(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY)", "id")
	b.Exec("GRANT ALL ON {t} TO " + b.UseAccount())
	b.Config.Markers = newName()
	seen := []any{b.wantUnfit("marker table")}
	b.Mend()
	output := b.output(Insert(1))
	seen = append(seen, output.State, output.Records)

	b.Config.Password += "wrong"
	seen = append(seen, b.wantUnfit("user, password and database"))

	port, err := daemon.FreePorts(1)
	testkit.Must(t, err)
	b.Config.URL = regexp.MustCompile(`:\d+/`).ReplaceAllString(b.Config.URL, fmt.Sprintf(":%d/", port))
	if err = b.Check(); err == nil || errors.Is(err, sink.ErrPermanent) {
		t.Errorf("got %v for a server that is down, want an error that is not permanent", err)
	}
	if text := fmt.Sprintf("%s", append(seen, err, &b.Log)); strings.Contains(text, "hunter2") {
		t.Errorf("the password shows: %s", text)
	}
}

func firstWorkersTogether(t *testing.T, s Server) {
	b := s.Table(t, "(id int PRIMARY KEY)", "id")
	b.Config.Markers = newName()
	var workers errgroup.Group
	for range 6 {
		workers.Go(b.Check)
	}
	testkit.Must(t, workers.Wait())
}
