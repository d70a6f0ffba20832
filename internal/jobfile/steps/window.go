package steps

import (
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/operators"
)

type window struct {
	Tumbling time.Duration `key:"tumbling,alternative" doc:"Windows of this length, one after another"`
	Sliding  time.Duration `key:"sliding,alternative" doc:"Windows of this length, which overlap"`
	Session  time.Duration `key:"session,alternative" doc:"A window ends when its key has had no record for so long"`
	Count    int           `key:"count,alternative" doc:"Windows of so many records"`
	Every    time.Duration `key:"every" unset:"required with sliding" doc:"How often a sliding window begins"`
	Zone     settings.Zone `key:"zone" unset:"the job's, or UTC" doc:"Counts tumbling or sliding windows by the clock there, so that a day begins at its midnight"`
	Offset   time.Duration `key:"offset,signed" doc:"Makes them begin later. Weeks that begin on Monday have 4d"`
	Early    time.Duration `key:"early" doc:"Also gives results of open windows this often, and adds the field final"`
	Keep     time.Duration `key:"keep" doc:"Keeps closed windows of an aggregate for so long, in which a late record corrects its row. The result is a table"`
}

func (window) SectionTitle() string { return "Window" }

// plan gives nil for no window.
func (w *window) plan(s build.Scope) *plan.Window {
	if w == nil {
		return nil
	}
	windows := operators.Tumbling(w.Tumbling)
	switch {
	case w.Sliding != 0:
		windows = operators.Sliding(w.Sliding, w.Every)
		if w.Every == 0 {
			s.Add(&w.Every, "a sliding window needs every, which says how often one begins")
		}
	case w.Session != 0:
		windows = operators.Sessions(w.Session)
	case w.Count != 0:
		windows = operators.Counted(w.Count)
	}
	if !s.Given(&w.Sliding) {
		s.OnlyWith("sliding", &w.Every)
	}
	zone := s.Zone(w.Zone.Location)
	if w.Zone.Location != nil || zone != nil && w.Session == 0 && w.Count == 0 {
		windows = windows.In(zone)
	}
	if w.Offset != 0 {
		windows = windows.Offset(w.Offset)
	}
	if w.Early != 0 {
		windows = windows.Early(w.Early)
	}
	if w.Keep != 0 {
		windows = windows.Keep(w.Keep)
	}
	return &plan.Window{IsKept: w.Keep != 0, Windows: windows, Zone: zone, IsEarly: w.isEarly(), IsCounted: w.Count != 0}
}

// unkept is plan for a step whose results cannot be corrected.
func (w *window) unkept(s build.Scope) *plan.Window {
	if w != nil {
		s.OnlyWith("an aggregate", &w.Keep)
	}
	return w.plan(s)
}

func (w *window) isEarly() bool { return w != nil && w.Early != 0 }
