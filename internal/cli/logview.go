package cli

import (
	"log/slog"
	"strings"
	"time"

	"github.com/sluice/sluice/pipelines"
)

const logEvery = 10 * time.Second

// A logView shows a job in plain log lines.
type logView struct {
	log    *slog.Logger
	logged time.Time
	// silence is the reason that the log last gave for having no output.
	silence string
}

func (v *logView) logger() *slog.Logger { return v.log }

func (v *logView) update(s status) {
	if v.logged.IsZero() {
		v.logged = s.at
	}
	if s.at.Sub(v.logged) < logEvery {
		return
	}
	v.logged = s.at
	log := v.log.With("read", s.Read, "written", s.Written, "late", s.Late, "bad", s.Failed, "lag", s.lag, "rate", s.rate)
	if silence := strings.Join(s.silence, " "); silence != v.silence {
		v.silence = silence
		if silence != "" {
			log = log.With("note", silence)
		}
	}
	if s.Err != nil {
		log.Warn("in an outage", "error", s.Err)
	} else if s.Phase == pipelines.Running {
		log.Info("running")
	}
}

func (v *logView) end(s summary) {
	figures := []any{"read", s.Read, "written", s.Written, "late", s.Late, "bad", s.Failed, "unmatched", s.Unmatched, "took", s.took, "rate", s.rate()}
	if s.DDL > 0 {
		figures = append(figures, "ddl", s.DDL)
	}
	if len(s.Brokers) > 0 {
		figures = append(figures, "brokers", strings.Join(s.Brokers, ","))
	}
	v.log.Info(s.outcome, figures...)
}
