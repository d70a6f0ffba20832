package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// sendApart sends lines after a tick of the clock, so that their store time differs from those before.
func sendApart(t *testing.T, lines string, flags ...string) (after time.Time) {
	after = time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
	testkit.Await(t, "the clock has moved on", func() bool { return time.Now().After(after) })
	feed(t, lines, append([]string{"produce", "-t", "orders"}, flags...)...).want(0)
	return after
}

func TestTailMergesQueuesAndLeavesNoTrace(t *testing.T) {
	cluster := embedded(t, rocketmqtest.Config{Brokers: 2}, 2)
	start(t, "tail", "-t", "orders").want(0, "Topic orders has no messages.").wantLines()
	start(t, "tail", "-t", "odrers").want(exitFailure, "odrers is unknown")
	lines, times := numbered(12), []time.Time{}
	for _, line := range lines {
		times = append(times, sendApart(t, line, "--message-group", line))
	}
	cluster.Intercept(func(r rocketmqtest.Request) (none rocketmqtest.Fault) {
		if r.Kind == rocketmqtest.Heartbeat || r.Kind == rocketmqtest.UpdateOffset {
			t.Errorf("tail sent a request of the kind %s", r.Kind)
		}
		return none
	})

	start(t, "tail", "-t", "orders").wantLines(lines[2:]...)
	start(t, "tail", "-t", "orders", "-n", "2").wantLines(lines[10:]...)
	start(t, "tail", "-t", "orders", "-n", "0").wantLines()
	start(t, "tail", "-t", "orders", "-n", "9223372036854775807").wantLines(lines...)
	tailAll(t, "-n", "3").wantLines(lines[:3]...)
	start(t, "tail", "-t", "orders", "--from", times[7].Format(time.RFC3339Nano)).wantLines(lines[7:]...)
	start(t, "tail", "-t", "orders", "--from", "1h").wantLines(lines...)
	start(t, "tail", "-t", "orders", "--from", "2999-01-01").want(0, "no messages since 2999").wantLines()
	if offset, found := cluster.Brokers()[0].GroupOffset("TOOLS_CONSUMER", "orders", 0); found {
		t.Errorf("the group has offset %d", offset)
	}
}

func TestTailFiltersFarBackOnABrokerWithoutSQL(t *testing.T) {
	cluster := embedded(t, rocketmqtest.Config{NoSQL: true}, 1)
	sendApart(t, "expired\na\nb", "--tag", "paid", "--property", "cents=250")
	sendApart(t, "c", "--tag", "refunded", "--property", "cents=50")
	sendApart(t, strings.Join(numbered(3000), "\n"))
	cluster.Brokers()[0].Trim("orders", 0, 1)

	start(t, "tail", "-t", "orders", "--tags", "paid || refunded", "-n", "2").wantLines("b", "c")
	start(t, "tail", "-t", "orders", "--sql", "cents > 100 AND TAGS = 'paid'").wantLines("a", "b")
	start(t, "tail", "-t", "orders", "--sql", "cents IS NULL", "-n", "1000").wantLines(numbered(3000)[2000:]...)
	tailAll(t, "--tags", "lost").want(0, "no messages that pass the filter").wantLines()
}

// checkFormats sends two messages to an empty topic orders of one queue.
func checkFormats(t *testing.T, flags ...string) {
	began := time.Now().Truncate(time.Millisecond)
	sendApart(t, `{"a":"<订>"}`, append(flags, "--tag", "paid", "--keys", "k1,k2", "--message-group", "g", "--property", "region=a=b,c")...)
	sendApart(t, "\xff\x1b", flags...)

	asJSON := tailAll(t, append(flags, "--json")...)
	for _, e := range decodeLines[struct {
		Meta struct{ Born, Stored time.Time } `json:"$meta"`
	}](asJSON) {
		if e.Meta.Born.Before(began) || e.Meta.Stored.Before(e.Meta.Born) || e.Meta.Stored.After(time.Now()) {
			t.Errorf("got the times %+v for a message sent after %v", e.Meta, began)
		}
	}
	varying := regexp.MustCompile(`\b[0-9A-F]{32}\b|\d{4}-[\d-]+T[\d:.]+Z`)
	want := `{"$meta":{"id":"*","topic":"orders","broker":"broker-a","queue":0,"offset":0,"tag":"paid","keys":["k1","k2"],"message_group":"g","properties":{"region":"a=b,c"},"born":"*","stored":"*"},"$body":"{\"a\":\"<订>\"}"}
{"$meta":{"id":"*","topic":"orders","broker":"broker-a","queue":0,"offset":1,"tag":"","keys":[],"message_group":"","properties":{},"born":"*","stored":"*"},"$body_base64":"/xs="}
`
	if got := varying.ReplaceAllString(asJSON.stdout.String(), "*"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	want = `# * broker=broker-a queue=0 offset=0 id=* tag="paid" keys="k1,k2" message_group="g" properties.region="a=b,c"
{"a":"<订>"}
# * broker=broker-a queue=0 offset=1 id=*
` + "\xff\x1b\n"
	if got := varying.ReplaceAllString(tailAll(t, append(flags, "-v")...).want(0).stdout.String(), "*"); got != want {
		t.Errorf("got\n%q, want\n%q", got, want)
	}
}

func TestTailFormats(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	checkFormats(t)
}

func TestTailFollowsThroughAnOutageAndToANewBroker(t *testing.T) {
	cluster := embedded(t, rocketmqtest.Config{}, 1)
	sendApart(t, "old\nlast")
	tail := start(t, "tail", "-t", "orders", "-n", "1", "-f").await("last")
	cluster.Brokers()[0].Stop()
	tail.await("will keep trying")
	testkit.Must(t, cluster.Brokers()[0].Restart())
	added, err := cluster.AddBroker()
	testkit.Must(t, err)
	added.CreateTopic("orders", 1)
	sendApart(t, "new 1\nnew 2\n")

	got := tail.await("new 1").await("new 2").await("again").interrupt().want(0).lines()
	slices.Sort(got)
	if !slices.Equal(got, []string{"last", "new 1", "new 2"}) {
		t.Errorf("got %q", got)
	}
}

func TestTailEndsQuietlyWhenItsReaderHasGone(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	sendApart(t, "a")
	reader, stdout, err := os.Pipe()
	testkit.Must(t, err)
	defer stdout.Close()
	reader.Close()
	if tail := startOn(t, nil, stdout, nil, "tail", "-t", "orders", "-f").want(0); tail.stderr.String() != "" {
		t.Errorf("got %s", &tail.stderr)
	}
}

func TestTailReadsInTheNameOfAnotherGroup(t *testing.T) {
	embedded(t, rocketmqtest.Config{ManualGroups: true}, 1).CreateGroup("mine")
	sendApart(t, "a")
	tailAll(t).want(exitFailure, "--group")
	tailAll(t, "--group", "mine").wantLines("a")
}

func TestAStartWithoutAZoneIsLocal(t *testing.T) {
	now := time.Date(2026, 1, 2, 9, 0, 0, 0, time.FixedZone("", 8*3600))
	for _, text := range []string{"2026-01-02 00:00:00", "2026-01-02T00:00:00", "2026-01-02", "2026-01-01T16:00:00Z", "9h"} {
		if got, err := parseStart(text, now); err != nil || !got.Equal(now.Add(-9*time.Hour)) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}
