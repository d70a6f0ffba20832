package parquet_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/format/parquet"
	"github.com/sluice/sluice/sink/internal/filetest"
	"github.com/sluice/sluice/sink/internal/opaque"
	"github.com/sluice/sluice/sink/sinktest"
)

type record = sinktest.Record

var (
	morning = time.Date(2026, 3, 4, 5, 0, 0, 0, time.UTC)

	shop = format.Field("shop", func(r record) string { return r.Task })
	id   = format.Field("id", func(r record) int { return r.Number })
	day  = format.Date("day", func(record) (time.Time, bool, error) { return morning, true, nil })
	hour = format.Field("hour", func(record) int { return morning.Hour() })

	byHour = format.ByTime("day=yyyy-MM-dd/hour=HH", nil, func(record) (time.Time, error) { return morning, nil })
)

func byTask(name string) format.Folder[record] {
	return format.ByField(name, func(r record) (string, error) { return r.Task, nil })
}

func wantColumns(t *testing.T, folder, want string) {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(folder, "part-*"))
	if len(names) != 1 {
		t.Fatalf("%s has the files %q", folder, names)
	}
	data, err := os.Open(names[0])
	testkit.Must(t, err)
	defer data.Close()
	reader, rows, got := pq.NewReader(data), make([]pq.Row, 1), ""
	if n, err := reader.ReadRows(rows); n != 1 {
		t.Fatal(err)
	}
	for i, field := range reader.Schema().Fields() {
		got += " " + field.Name() + "=" + rows[0][i].String()
	}
	if got[1:] != want {
		t.Errorf("the file in %s has%s, want %s", folder, got, want)
	}
}

func TestAColumnIsLeftToTheFolderOfItsName(t *testing.T) {
	config := file.Config{Path: t.TempDir()}
	task := filetest.Start(t, file.New(config, parquet.New(shop, day, id, hour), byTask("shop"), byHour))
	task.Feed(1, "a/b")
	task.Feed(1, "")
	task.Advance(true)
	wantColumns(t, config.Path+"/shop=a%2Fb/day=2026-03-04/hour=05", "id=0")
	wantColumns(t, config.Path+"/shop=__HIVE_DEFAULT_PARTITION__/day=2026-03-04/hour=05", "id=1")
}

func TestRowsThatWaitForAnotherFolderKeepTheColumn(t *testing.T) {
	config := file.Config{Path: t.TempDir()}
	task := filetest.Start(t, file.New(config, parquet.New(shop, id), byTask("place")))
	task.Feed(1, "north")
	task.Advance(false)
	task.Sink = file.New(config, parquet.New(shop, id), byTask("shop"))
	testkit.Must(t, task.Restart())
	task.Feed(1, "south")
	task.Advance(true)
	wantColumns(t, config.Path+"/place=north", "shop=north id=0")
	wantColumns(t, config.Path+"/shop=south", "id=1")
}

func TestAFolderMayNotHideAnotherValue(t *testing.T) {
	config := file.Config{Path: t.TempDir()}
	_, err := file.New(config, parquet.New(shop, id), byTask("id")).Encode(nil, record{Task: "7", Number: 8})
	testkit.WantError(t, err, `"7" for the column id`, "another name")
	_, err = file.New(config, parquet.New(id, format.Field("day", func(record) time.Time { return morning })), byHour).Describe()
	testkit.WantError(t, err, "lose its time")
	_, err = file.New(config, parquet.New(shop), byTask("shop")).Describe()
	testkit.WantError(t, err, "nothing for the files")
}

func TestRowsThatAnEarlierReleaseStagedAreFinished(t *testing.T) {
	const (
		schema = `"shop" text false;"id" int false;"kg" float false;"paid" bool false;"at" time false;`
		staged = "\x19\x00\x00\x00\x01\nnorth\x01\x0e\x01\x80\x80\x80\x80\x80\x80\x80\xe0\x7f\x01\x02\x01\x80\x89z"
	)
	f := opaque.Unwrap(parquet.New(shop, id, format.Field("kg", func(record) float64 { return 0 }),
		format.Field("paid", func(record) bool { return false }), format.Field("at", func(record) time.Time { return morning })))
	if f.Schema != schema {
		t.Errorf("the schema is now %s, so a job with unfinished files would stop", f.Schema)
	}
	var out bytes.Buffer
	testkit.Must(t, f.Convert(&out, strings.NewReader(staged), "", "shop=south/"))
	folder := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "part-1"), out.Bytes(), 0o600))
	wantColumns(t, folder, "shop=north id=7 kg=0.5 paid=true at=1000000")
}
