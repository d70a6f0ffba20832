package cli

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/pipelines"
)

// recent is how far back rates and stalls look. It is longer than the gap between a quiet queue's
// confirmations, each of which may move event time.
const recent = 3 * time.Second

// A reading is a job's health at one time.
type reading struct {
	pipelines.Health
	at  time.Time
	lag int64
}

// A meter works out a job's pace from its recent readings.
type meter struct {
	readings []reading
	peakLag  int64
}

// A status is a reading and what follows from those before it.
type status struct {
	reading
	// rate is in records a second.
	rate int64
	// done is the part of a bounded job that is behind it, in the unit of lag.
	done int64
	// left is zero while it is unknown.
	left time.Duration
	// silence, unless empty, says why a healthy job has no output.
	silence []string
}

func (m *meter) measure(health pipelines.Health, at time.Time) status {
	now := reading{Health: health, at: at}
	for _, queue := range health.Queues {
		now.lag += queue.Lag
	}
	m.readings, m.peakLag = append(m.readings, now), max(m.peakLag, now.lag)
	for len(m.readings) > 2 && at.Sub(m.readings[1].at) >= recent {
		m.readings = m.readings[1:]
	}
	// Messages that the broker filters out are not read, but they do bring the lag down.
	s, then := status{reading: now, done: max(health.Read, m.peakLag-now.lag)}, m.readings[0]
	span := at.Sub(then.at)
	if span <= 0 {
		return s
	}
	read := health.Read - then.Read
	s.rate = int64(math.Round(float64(read) / span.Seconds()))
	if gained := max(read, then.lag-now.lag); gained > 0 {
		s.left = time.Duration(min(float64(span)*float64(now.lag)/float64(gained), float64(1000*time.Hour)))
	}
	if span >= recent && read == 0 && now.lag == 0 && health.Err == nil && health.Phase == pipelines.Running {
		s.silence = explainSilence(then, now)
	}
	return s
}

// explainSilence gives a cause and what will end it, each short enough for a line of a terminal.
func explainSilence(then, now reading) []string {
	for _, stage := range now.Stages {
		switch {
		case !slices.ContainsFunc(then.Stages, func(s pipelines.StageHealth) bool { return s.Name == stage.Name && s.Watermark.Equal(stage.Watermark) }):
		case stage.Watermark.IsZero() && now.Read == 0:
		case stage.WaitingFor != "" && len(now.Queues) > 1:
			return []string{
				fmt.Sprintf("%s is waiting for event time, which a quiet queue holds back for a while:", stage.Name),
				stage.WaitingFor,
			}
		case !stage.Watermark.IsZero():
			return []string{
				fmt.Sprintf("%s is waiting for event time, which stands at %s.", stage.Name, stage.Watermark.Format(time.RFC3339)),
				"The input is quiet, and open windows close only when newer messages come.",
			}
		}
	}
	if now.Read == 0 {
		return []string{"Waiting for messages."}
	}
	return nil
}
