package bench

import (
	"runtime"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/observe/findings"
)

func TestTheLimitFollowsFromTheReplyAndTheSettings(t *testing.T) {
	caps := []findings.Cap{{Key: "count", Default: 32}, {Key: "bytes", Default: 256 << 10}, {Key: "coldCount", Default: 8}, {Key: "coldBytes", Default: 64 << 10}}
	short := func(messages, each int) findings.Reply {
		return findings.Reply{Messages: messages, Bytes: messages * each, Short: true}
	}
	for name, c := range map[string]struct {
		consumer Consumer
		reply    findings.Reply
		settings map[string]string
		want     []string
	}{
		"small messages":     {Pull, short(32, 400), nil, []string{"count"}},
		"large messages":     {Pull, short(26, 10_000), nil, []string{"bytes"}},
		"one huge message":   {Pull, short(1, 1<<20), nil, []string{"bytes"}},
		"a raised count":     {Pull, short(655, 400), map[string]string{"count": "1024"}, []string{"bytes"}},
		"an old backlog":     {Pull, short(8, 400), nil, []string{"coldCount"}},
		"old large messages": {Pull, short(6, 10_000), nil, []string{"coldBytes"}},
		"no setting fits":    {Pull, short(20, 400), nil, []string{""}},
		"a full reply":       {Pull, findings.Reply{Messages: 1024, Bytes: 200_000}, nil, nil},
		"pops ask no more":   {Push, short(32, 400), nil, nil},
		"sync flush":         {Push, short(8, 400), map[string]string{"flushDiskType": "SYNC_FLUSH"}, []string{"coldCount", "flushDiskType"}},
	} {
		survey := findings.BrokerSurvey{Caps: caps, Reply: c.reply, Change: func(key, _ string) string { return key }, Setting: func(key string) string {
			if value, set := c.settings[key]; set || key != "flushDiskType" {
				return value
			}
			return "ASYNC_FLUSH"
		}}
		var got []string
		for _, limit := range (Plan{Consumers: []Consumer{c.consumer}}).judge(survey) {
			got = append(got, limit.Setting)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestABusyProcessIsALimit(t *testing.T) {
	cores := float64(runtime.GOMAXPROCS(0))
	if got := ownLimits([]Step{{Seconds: 1, CPUSeconds: cores}, {Seconds: 1, CPUSeconds: cores / 2}}); len(got) != 1 {
		t.Errorf("got %+v", got)
	}
}
