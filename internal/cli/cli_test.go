package cli

import (
	"runtime"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestMistakesExitWith2AndNameTheWayOut(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	writeFile(t, "text", "not PEM\n")
	for line, want := range map[string]string{
		"tial":                                "Did you mean this?\n\ttail",
		"run":                                 "give a job file",
		"run missing.yaml":                    "missing.yaml",
		"run text":                            "text:1:1",
		"run --nope x":                        "see sluice run --help",
		"retire text":                         "--broker broker-b",
		"completion dash":                     "bash, zsh",
		"version 2":                           "takes only flags",
		"dev --port 65536":                    "0 to 65535",
		"dev --port 0 --queues 0":             "1 to 1024",
		"produce":                             "--topic orders",
		"produce -t a/b":                      "may hold only",
		"produce -t orders hello":             "pipe it in",
		"produce -t orders .":                 "is a folder",
		"produce -t orders --sample 0":        "1 or more",
		"produce -t orders --sample 1 text":   "not both",
		"produce -t orders --queues 2":        "add --create",
		"produce -t orders --property a":      "region=east",
		"produce -t orders --property TAGS=a": `cannot be named "TAGS"`,
		"produce -t orders --property a=1 --property a=2": "twice",
		"produce -t orders --nameservers host":            "not host:port",
		"tail orders":                                     "takes only flags",
		"tail -t orders -n -1":                            "0 or more",
		"tail -t orders --from yesterday":                 "give earliest",
		"tail -t orders --sql a=":                         "does not parse",
		"tail -t orders --tags a --sql b=1":               "test TAGS",
		"tail -t orders --json -v":                        "one of them",
		"tail -t orders --tls-ca text":                    "no PEM certificate",
		"tail -t orders --tls-cert text":                  "together",
	} {
		t.Run(line, func(t *testing.T) { start(t, strings.Fields(line)...).want(exitUsage, want) })
	}
	logIn(t, "alice", "")
	start(t, "tail", "-t", "orders").want(exitUsage, "set both")
}

func TestEveryCommandHasExamples(t *testing.T) {
	for _, command := range new(app).rootCommand().Commands() {
		start(t, command.Name(), "--help").want(0, "Examples:\n", "sluice "+command.Name())
	}
	start(t).want(0, "exit code", "Available Commands")
}

func TestCompletion(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		start(t, "completion", shell).want(0, "__complete")
	}
	start(t, "__complete", "run", "").want(0, "yaml\nyml\n")
	start(t, "__complete", "tail", "--from", "").want(0, "earliest\n")
}

func TestVersion(t *testing.T) {
	start(t, "version").want(0, "version ", runtime.Version())
	if got := decodeLines[map[string]string](start(t, "version", "--json"))[0]; got["go"] != runtime.Version() || got["version"] == "" {
		t.Errorf("got %v", got)
	}
}

func TestRetirePrintsATableOrJSON(t *testing.T) {
	cluster := embedded(t, rocketmqtest.Config{Brokers: 2}, 1)
	file := endlessTotals(t)
	start(t, "run", file).await("taking new tasks").interrupt().want(0)
	cluster.Broker("broker-b").Stop()

	start(t, "retire", file, "--broker", "broker-b").want(0, "QUEUE", "topic orders, broker broker-b, queue 0  ", "Nothing was changed")
	got := decodeLines[retirement](start(t, "retire", file, "--broker", "broker-b", "--yes", "--json").want(0, `{"broker":"broker-b","retired":true,"losses":[{"queue":`))[0]
	if len(got.Losses) != 1 || got.Losses[0].Effect == "" {
		t.Errorf("got %+v", got)
	}
	run := start(t, "run", file)
	start(t, "produce", "-t", "orders", "--sample", "100").want(0)
	run.await("window_start")
	testkit.Must(t, run.run.Stop())
}

func TestHarmless(t *testing.T) {
	for text, want := range map[string]string{
		"a\tb 订单 \ufffd":              "a\tb 订单 \ufffd",
		"\x1b[2J\r\n\x7f":             `\u001b[2J\u000d\n\u007f`,
		"\x9b \u009b \u202e \xe8\xae": `\x9b \u009b \u202e \xe8\xae`,
	} {
		if got := string(harmless([]byte(text))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
