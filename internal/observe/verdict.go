package observe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Verdict says whether a worker keeps up, and if not, why. The status page and sluice status both show it.
type Verdict struct {
	Tone     Tone   `json:"tone"`
	Headline string `json:"headline"`
	Detail   string `json:"detail,omitempty"`
}

// A Tone says how much a verdict matters.
type Tone string

// The tones, from the least urgent.
const (
	Good    Tone = "good"
	Neutral Tone = "neutral"
	Warning Tone = "warning"
	Bad     Tone = "bad"
)

func (v Verdict) String() string { return strings.TrimSpace(v.Headline + " " + v.Detail) }

// Worse orders verdicts, the most urgent first.
func Worse(a, b Verdict) int {
	order := []Tone{Good, Neutral, Warning, Bad}
	return slices.Index(order, b.Tone) - slices.Index(order, a.Tone)
}

// Resting holds the verdicts of the phases in which no records flow.
var Resting = map[Phase]Verdict{
	Starting: {Neutral, "Starting.", "It is connecting to its store, sources and sinks."},
	Standby:  {Good, "Standing by.", "Other workers hold every task, and this one takes over if one of them stops."},
	Stopping: {Neutral, "Stopping.", "It is finishing its output."},
	Stopped:  {Neutral, "Not running.", ""},
	Finished: {Good, "Finished.", "The job has reached the end of its input."},
}

// Failed is the verdict on a job that has stopped with an error.
func Failed(reason string) Verdict { return Verdict{Bad, "The job has failed.", reason} }

// behindAfter is the lag at which a worker no longer keeps up.
const behindAfter Seconds = 5

func (s *Status) judge() Verdict {
	if len(s.Troubles) > 0 {
		return s.judgeTroubles()
	}
	if verdict, isResting := Resting[Phase(s.Phase)]; isResting {
		return verdict
	}
	// The most urgent leads, and the rest follow it.
	found := slices.DeleteFunc([]Verdict{s.judgeLosses(), s.judgePace(), s.judgeTime()}, func(v Verdict) bool { return v == Verdict{} })
	slices.SortStableFunc(found, Worse)
	if len(found) == 0 || found[0].Tone == Good {
		found = slices.Insert(found, 0, Verdict{Good, "Keeping up.", s.explainQuiet()})
	}
	verdict := found[0]
	for _, other := range found[1:] {
		verdict.Detail = strings.TrimSpace(verdict.Detail + " " + other.String())
	}
	return verdict
}

func (s *Status) judgeTroubles() Verdict {
	var where, lag string
	if s.Bottleneck != nil && s.Bottleneck.Stage != "" {
		where = " at “" + s.Bottleneck.Stage + "”"
	}
	if s.Lag > 0 {
		lag = ": " + s.describeLag()
	} else if s.Checkpoints != nil && s.Checkpoints.Age >= behindAfter { // Reading goes on while the output has room.
		lag = fmt.Sprintf(": nothing has been committed for %v", s.Checkpoints.Age)
	}
	switch {
	case Phase(s.Phase) == Stopped:
		return Failed("")
	case !s.Live:
		return Verdict{Bad, "The worker is stuck" + where + ".", "A restart may help."}
	case s.GuardViolations > 0:
		return Verdict{Bad, "Another consumer is using the group.", ""}
	case s.isOnlySlow:
		return Verdict{Warning, "Held up" + where + lag + ".", "Nothing has failed, but the work in hand is taking long."}
	}
	return Verdict{Bad, "Held up" + where + lag + ".", "The worker keeps trying, and goes on by itself once this is mended."}
}

func (s *Status) describeLag() string {
	if s.Lag == 0 { // It is in a shuffle.
		return s.Behind.String() + " of lag"
	}
	return fmt.Sprintf("%s and %v of lag", counted(s.Lag, "message"), s.Behind)
}

// judgeLosses goes by the last seconds in which messages arrived, so that a burst is not forgotten as soon as it is over.
func (s *Status) judgeLosses() Verdict {
	now := s.point()
	then := now
	for i := len(s.History) - 1; i >= 0 && (then.arrived == now.arrived || len(s.History)-i <= rateSamples); i-- {
		then = s.History[i]
	}
	lost, arrived := now.lost-then.lost, now.arrived-then.arrived
	if lost == 0 {
		return Verdict{}
	}
	cause := "bad or late"
	if now.late == then.late {
		cause = "bad"
	} else if now.late-then.late >= lost {
		cause = "late"
	}
	fate := cmp.Or(map[string]string{"dead_letter": "set aside", "redelivered": "left to the broker"}[s.BadRecords], "discarded")
	percent := min(100*lost/max(arrived, 1), 100)
	count := fmt.Sprintf("%s of the last %s %s %s.", grouped(lost), counted(max(arrived, lost), "record"), map[bool]string{true: "was", false: "were"}[lost == 1], cause)
	switch {
	case percent >= 50:
		return Verdict{Bad, fmt.Sprintf("Messages arrive, and %d%% are being %s.", percent, fate), count}
	case percent >= 1:
		return Verdict{Warning, fmt.Sprintf("%d%% of the messages are being %s.", percent, fate), count}
	}
	return Verdict{Tone: Good, Detail: count}
}

func (s *Status) judgePace() Verdict {
	var detail string
	if b := s.Bottleneck; b != nil && b.Stage != "" {
		detail = "The bottleneck is “" + b.Stage + "”. " + b.Reason
	} else if b != nil {
		detail = b.Reason
	}
	switch {
	case s.Behind >= behindAfter:
		return Verdict{Warning, trend(s.History) + ": " + s.describeLag() + ".", detail}
	case s.Bottleneck != nil:
		return Verdict{Warning, "At its limit.", detail}
	}
	return Verdict{}
}

// trend looks at the peaks of the lag since there was last none. Between two bursts the lag falls, even
// if each leaves more than the one before. So it is falling behind for as long as peaks keep their pace.
func trend(history []Point) string {
	var peak Point
	patience := 5 * time.Second
	for _, p := range history {
		switch {
		case p.Lag == 0:
			peak, patience = Point{}, 5*time.Second
		case p.Lag > peak.Lag && peak.Lag > 0:
			peak, patience = p, max(patience, p.Time.Sub(peak.Time)*3/2)
		case p.Lag > peak.Lag:
			peak = p
		}
	}
	switch {
	case peak.Lag == 0:
		return "Behind"
	case history[len(history)-1].Time.Sub(peak.Time) <= patience:
		return "Falling behind"
	case history[len(history)-1].Lag < peak.Lag:
		return "Catching up"
	}
	return "Behind"
}

func (s *Status) judgeTime() Verdict {
	if s.Ahead == 0 {
		return Verdict{}
	}
	return Verdict{Warning, fmt.Sprintf("Event time is %v ahead of the clock.", s.Ahead), "Such records wait for their own windows. Check the sender's clock, and the time's zone and unit."}
}

func (s *Status) explainQuiet() string {
	if n := len(s.History); n < 2 || s.History[max(n-rateSamples, 0)].arrived != s.point().arrived {
		return ""
	}
	const quiet = "No messages are arriving"
	i := slices.IndexFunc(s.waits, func(w Wait) bool { return !w.Due.IsZero() })
	if i < 0 {
		return quiet + "."
	}
	switch w := s.waits[i]; {
	case !w.closes(s.Time).IsZero():
		return fmt.Sprintf("%s. The next window of “%s” closes in %v.", quiet, w.name(), In(w.closes(s.Time).Sub(s.Time)))
	case w.For != "":
		return fmt.Sprintf("%s, and “%s” is waiting for %s.", quiet, w.name(), w.For)
	default:
		return fmt.Sprintf("%s, and “%s” is waiting for a record that takes event time past %s.", quiet, w.name(), w.Due.Format(time.RFC3339))
	}
}

// String rounds it for people.
func (s Seconds) String() string {
	switch {
	case s < 100:
		return fmt.Sprintf("%.0f s", float64(s))
	case s < 6000:
		return fmt.Sprintf("%.0f min", float64(s)/60)
	case s < 172800:
		return strings.Replace(fmt.Sprintf("%.1f h", float64(s)/3600), ".0", "", 1)
	}
	return fmt.Sprintf("%.0f days", float64(s)/86400)
}

func grouped(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}
