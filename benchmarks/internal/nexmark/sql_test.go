package nexmark

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/testing/flinksql"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines/job"
)

// Both read these types.
var eventColumns = [][2]string{
	{"event_type", "INT"},
	{"person", "ROW<id BIGINT, name STRING, city STRING, state STRING, `dateTime` TIMESTAMP>"},
	{"auction", "ROW<id BIGINT, itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT, `dateTime` TIMESTAMP, expires TIMESTAMP, seller BIGINT, category BIGINT, extra STRING>"},
	{"bid", "ROW<auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `dateTime` TIMESTAMP, extra STRING>"},
}

const answersFile = "testdata/flink.txt"

func TestQueriesInSQLGiveFlinksRows(t *testing.T) {
	folder := writeInputs(t)
	text, err := os.ReadFile("queries.sql")
	testkit.Must(t, err)
	parts := regexp.MustCompile(`(?s)-- (views|q\d+)\n(.*?)\n(?:\n|$)`).FindAllStringSubmatch(string(text), -1)
	views, queries := parts[0][2], parts[1:]
	if flink := flinksql.Start(t); flink != nil {
		recordAnswers(t, flink, folder, views, queries)
	}
	answers, err := os.ReadFile(answersFile)
	if err != nil || len(queries) != 22 {
		t.Fatalf("got %v and %d queries", err, len(queries))
	}
	for _, q := range queries {
		t.Run(q[1], func(t *testing.T) {
			got := runQuery(t, folder, views, q[2])
			if line := summary(q[1], got); q[1] == "q12" && len(got) == 0 || q[1] != "q12" && !bytes.Contains(answers, []byte(line)) {
				t.Errorf("got %sand rows such as %q", line, got[:min(len(got), 3)])
			}
		})
	}
}

// writeInputs gives 100 s of events.
func writeInputs(t *testing.T) (folder string) {
	var events, labels bytes.Buffer
	testkit.Must(t, WriteEvents(&events, 20_000, 50*time.Millisecond))
	for id := 0; id < 10_000; id += 2 {
		fmt.Fprintf(&labels, `{"id":%d,"label":"lot %[1]d"}`+"\n", id)
	}
	folder = t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "events.jsonl"), events.Bytes(), 0o600))
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "labels.jsonl"), labels.Bytes(), 0o600))
	return folder
}

func summary(name string, lines []string) string {
	slices.Sort(lines)
	return fmt.Sprintf("%s has %d rows, with the checksum %08x\n", name, len(lines), crc32.ChecksumIEEE([]byte(strings.Join(lines, "\n"))))
}

func recordAnswers(t *testing.T, flink *flinksql.Session, folder, views string, queries [][]string) {
	var columns strings.Builder
	for _, c := range eventColumns {
		fmt.Fprintf(&columns, "%s %s, ", c[0], strings.ReplaceAll(c[1], "TIMESTAMP", "TIMESTAMP(3)"))
	}
	const file = " WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '%s/%s.jsonl')"
	flink.Must(fmt.Sprintf("CREATE TABLE events (%s`$time` AS COALESCE(person.`dateTime`, auction.`dateTime`, bid.`dateTime`), WATERMARK FOR `$time` AS `$time` - INTERVAL '4' SECOND)"+file, &columns, folder, "events"))
	flink.Must(fmt.Sprintf("CREATE TABLE labels (id BIGINT, label STRING)"+file, folder, "labels"))
	for view := range strings.SplitSeq(strings.TrimSuffix(views, ";"), ";") {
		flink.Must(view)
	}
	answers := "What Flink SQL 2.3.0 gives. \"make flink\" writes this file.\n"
	for _, q := range queries {
		if q[1] == "q12" { // It goes by the wall clock.
			continue
		}
		// Flink cannot look rows up in a file. One that does not change gives the same in a plain join.
		answer := flink.Must(strings.Replace(q[2], " FOR SYSTEM_TIME AS OF b.arrived", "", 1))
		if q[1] == "q9" {
			answer.Rows = lastOfEachID(answer.Rows)
		}
		var lines []string
		for _, row := range answer.Rows {
			fields := make([]rows.Field, len(row))
			for i, cell := range row {
				fields[i] = rows.Field{Name: answer.Names[i], Value: parsed(t, string(cell))}
			}
			lines = append(lines, rows.OfObject(fields).String())
		}
		answers += summary(q[1], lines)
	}
	testkit.Must(t, os.WriteFile(answersFile, []byte(answers), 0o600))
}

// lastOfEachID is for a ranking whose last sort key is event time. Flink 2.3.0 plans that as one that only inserts, so it takes no row back.
func lastOfEachID(all [][]json.RawMessage) [][]json.RawMessage {
	last := map[string][]json.RawMessage{}
	for _, row := range all {
		last[string(row[0])] = row
	}
	return slices.Collect(maps.Values(last))
}

func parsed(t *testing.T, text string) rows.Value {
	v, err := rows.Parse(text)
	testkit.Must(t, err)
	return v
}

var countChar = job.Function2("count_char", "Counts a letter", func(text, letter string) (int64, error) { return int64(strings.Count(text, letter)), nil })

// runQuery has a job file write a stream as it is, and a table as its changes.
func runQuery(t *testing.T, folder, views, query string) (lines []string) {
	var out testkit.Log
	load := func(format string) (func() error, error) {
		text := "name: nexmark\nzone: UTC\nsources:\n  events:\n    file:\n      path: " + folder + "/events.jsonl\n" +
			"      event_time: {field: 'person.dateTime ?? auction.dateTime ?? bid.dateTime', max_delay: 4s}\n      columns:\n"
		for _, c := range eventColumns {
			text += fmt.Sprintf("        %s: %s\n", c[0], c[1])
		}
		if strings.Contains(query, "labels") {
			text += "  labels:\n    file: {path: " + folder + "/labels.jsonl, key: id, columns: {id: bigint, label: string}}\n"
		}
		own := t.TempDir()
		text += fmt.Sprintf("query: %q\nsink: {stdout: {format: %s}}\ncheckpoint: {store: %s/state.db, interval: 50ms}\n", views+"\n"+query, format, own)
		testkit.Must(t, os.WriteFile(own+"/job.yaml", []byte(text), 0o600))
		p, err := job.Load(own+"/job.yaml", job.Options{Stdout: &out, Logger: new(testkit.Log).Logger(), Components: []job.Component{countChar}})
		return func() error { return p.Run(t.Context()) }, err
	}
	run, err := load("jsonl")
	isTable := err != nil && strings.Contains(err.Error(), "are a table")
	if isTable {
		run, err = load("debezium")
	}
	testkit.Must(t, err)
	testkit.Must(t, run())
	counts := map[string]int{}
	for line := range strings.Lines(out.String()) {
		row := parsed(t, line)
		if isTable {
			counts[row.Get("before").String()]--
			row = row.Get("after")
		}
		counts[row.String()]++
	}
	delete(counts, "")
	for row, n := range counts {
		lines = append(lines, slices.Repeat([]string{row}, n)...)
	}
	return lines
}
