package cli

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestBenchWithNoClusterSaysWhatItsFiguresAreWorth(t *testing.T) {
	isolate(t, "")
	args := []string{"bench", "--count", "2000", "--duration", "20ms"}
	start(t, args...).want(0, "send: 2,000 of 2,000", "pull drain  ", "P99.9", "Every message arrived", "maxTransferCountOnMessageInMemory=32", "say nothing about RocketMQ")

	got := decodeLines[struct {
		Embedded bool
		Steps    []map[string]any
	}](start(t, append(args, "--json", "--size", "20000", "--count", "200")...).want(0, "say nothing about RocketMQ", `"setting":"maxTransferBytesOnMessageInMemory"`, `"p999":`))[0]
	want := strings.Fields("bytes_per_second consumer cpu_seconds latency_ms memory_bytes messages messages_per_second repeats seconds step")
	if !got.Embedded || len(got.Steps) != 3 || !slices.Equal(slices.Sorted(maps.Keys(got.Steps[2])), want) {
		t.Errorf("got %+v", got)
	}
}

func TestBenchRefusesATopicWithData(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	start(t, "bench", "-t", "orders", "--read-only").want(exitFailure, "no messages to read")
	feed(t, "a", "produce", "-t", "orders").want(0)
	start(t, "bench", "-t", "orders").want(exitFailure, "already holds data", "--read-only")
	start(t, "tail", "-t", "orders").wantLines("a")
}

func TestBenchMistakesExitWith2(t *testing.T) {
	isolate(t, "")
	for line, want := range map[string]string{
		"--size 15":                         "16 to 4000000",
		"--count 0":                         "1 to 1000000000",
		"--queues 0":                        "1 to 1024",
		"--rate -1":                         "0 or more",
		"--duration 0s":                     "--rate 0",
		"--rate 1000000 --duration 1h":      "lower one",
		"--consumers pop":                   "pull, simple and push",
		"--consumers=":                      "is empty",
		"--consumers pull,pull":             "twice",
		"--consumers push":                  "--endpoint localhost:8081",
		"--consumers push --endpoint proxy": "host:port",
		"--endpoint 127.0.0.1:1":            "add --consumers",
		"--read-only":                       "--topic orders",
		"--read-only -t orders --rate 5":    "has no use",
		"--read-only -t orders":             "none is named",
		"--nameservers=":                    "none is named",
		"--size 1000000":                    "in memory",
		"-t a/b":                            "may hold only",
	} {
		t.Run(line, func(t *testing.T) { start(t, strings.Fields("bench "+line)...).want(exitUsage, want) })
	}
}
