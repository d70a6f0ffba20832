package bench

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/rocketmq"
)

// popBatch is the most messages that Simple or Push may ask for at once.
const popBatch = 32

// A Limit is something that held the figures down, or kept that from being seen.
type Limit struct {
	Broker  string `json:"broker,omitempty"`
	Setting string `json:"setting,omitempty"`
	Found   string `json:"found"`
	Mend    string `json:"mend,omitempty"`
}

// brokerLimits repeats a pull of the drain on each broker's longest queue.
func (r *run) brokerLimits(ctx context.Context, from offsets) []Limit {
	longest := map[string]rocketmq.Queue{}
	for _, q := range r.queues {
		if other := longest[q.Broker]; r.ends[q]-from[q] > r.ends[other]-from[other] {
			longest[q.Broker] = q
		}
	}
	limits := []Limit{}
	for _, broker := range slices.Sorted(maps.Keys(longest)) {
		q := longest[broker]
		survey := findings.SurveyBroker(ctx, r.client, findings.Place{Topic: q.Topic, Broker: broker, Queue: q.ID, Offset: from[q]})
		for _, limit := range r.judge(survey) {
			limit.Broker = broker
			if r.embedded {
				limit.Mend = "" // It has no settings to change.
			}
			limits = append(limits, limit)
		}
	}
	return limits
}

// slowSwitches are settings that trade speed for something else.
var slowSwitches = [...]struct{ key, value, effect string }{
	{"flushDiskType", "SYNC_FLUSH", "each send waits for the disk; ASYNC_FLUSH is faster, but a power cut can then lose confirmed messages"},
	{"brokerRole", "SYNC_MASTER", "each send waits for a replica; ASYNC_MASTER is faster, but a failover can then lose confirmed messages"},
	{"longPollingEnable", "false", "a waiting pull is not woken by a message, which adds to latency"},
}

func (p Plan) judge(s findings.BrokerSurvey) (limits []Limit) {
	switch {
	case s.Reply.Err != nil:
		limits = append(limits, Limit{Found: "a trial pull failed, so the cap on replies is unknown: " + s.Reply.Err.Error()})
	case s.Reply.Short && (slices.Contains(p.Consumers, Pull) || s.Reply.Messages < popBatch):
		limits = append(limits, capOf(s))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Hindrances)) {
		limits = append(limits, Limit{Setting: key, Found: key + "=true " + s.Hindrances[key], Mend: "run " + s.Change(key, "false")})
	}
	if p.ReadOnly {
		return limits
	}
	for _, slow := range slowSwitches {
		if s.Setting(slow.key) == slow.value {
			limits = append(limits, Limit{Setting: slow.key, Found: fmt.Sprintf("with %s=%s, %s", slow.key, slow.value, slow.effect)})
		}
	}
	if s.Setting(slowSwitches[0].key) == "" {
		limits = append(limits, Limit{Found: "it does not show its settings, so what limits sends is unknown"})
	}
	return limits
}

// capOf finds the setting that explains a short reply. Where a broker hides its settings, their defaults stand in.
func capOf(s findings.BrokerSurvey) Limit {
	reply := s.Reply
	found := fmt.Sprintf("a reply to a pull stopped at %d messages and %d KiB", reply.Messages, reply.Bytes>>10)
	for i, c := range s.Caps {
		value, err := strconv.Atoi(s.Setting(c.Key))
		verdict := "%s, capped by %s=%d"
		if err != nil {
			value, verdict = c.Default, "%s, which fits the default %s=%d"
		}
		// The first message is always sent, and the next would have passed the cap.
		reached := reply.Bytes+reply.Bytes/reply.Messages > value && (reply.Bytes <= value || reply.Messages == 1)
		if i%2 == 0 {
			reached = reply.Messages == value
		}
		if reached {
			return Limit{Setting: c.Key, Found: fmt.Sprintf(verdict, found, c.Key, value), Mend: "for larger replies, run " + s.Change(c.Key, strconv.Itoa(8*value))}
		}
	}
	return Limit{Found: found, Mend: "compare that with the broker's settings that begin with maxTransfer"}
}

// ownLimits names the steps in which this process, and no broker, had nothing to spare.
func ownLimits(steps []Step) (limits []Limit) {
	cores := runtime.GOMAXPROCS(0)
	for _, step := range steps {
		// The CPU clock is too coarse to judge a short step.
		if used := step.CPUSeconds / step.Seconds; step.Seconds > 0.25 && used > 0.85*float64(cores) {
			limits = append(limits, Limit{Found: fmt.Sprintf("%s kept %.1f of this process's %d cores busy", step.Title(), used, cores), Mend: "run it on more cores"})
		}
	}
	return limits
}
