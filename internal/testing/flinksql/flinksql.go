// Package flinksql asks Flink SQL for the answers that tests compare with. Those are kept in files, so that only "make flink" needs Flink.
package flinksql

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

// A Session keeps its tables and views.
type Session struct {
	t       *testing.T
	asks    io.Writer
	answers *json.Decoder
}

// Start returns nil unless the variable FLINK names the folder that "make jvm" fills.
func Start(t *testing.T) *Session {
	jvm := os.Getenv("FLINK")
	if jvm == "" {
		return nil
	}
	java := exec.CommandContext(t.Context(), "java", "-Xmx2g", "-XX:TieredStopAtLevel=1", "-cp", jvm+"/classes:"+jvm+"/lib/*", "-Duser.home="+jvm, "-Duser.timezone=UTC",
		"-Djdk.net.hosts.file="+jvm+"/hosts", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "yardstick.Answers", t.TempDir())
	asks, err := java.StdinPipe()
	testkit.Must(t, err)
	answers, err := java.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, java.Start())
	t.Cleanup(func() { _ = java.Wait() }) // The end of the test has killed it.
	return &Session{t, asks, json.NewDecoder(bufio.NewReader(answers))}
}

// An Answer has the rows that remain once the query has read all its input.
type Answer struct {
	Names, Types []string
	Rows         [][]json.RawMessage
	Error        string
}

// Ask runs one statement.
func (s *Session) Ask(statement string) (a Answer, _ error) {
	testkit.Must(s.t, json.NewEncoder(s.asks).Encode(statement))
	testkit.Must(s.t, s.answers.Decode(&a))
	if a.Error != "" {
		return a, errors.New(a.Error)
	}
	return a, nil
}

// Must is Ask for one that is valid.
func (s *Session) Must(statement string) Answer {
	s.t.Helper()
	a, err := s.Ask(statement)
	if err != nil {
		s.t.Fatalf("%v in\n%s", err, statement)
	}
	return a
}
