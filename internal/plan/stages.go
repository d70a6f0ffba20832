package plan

// A Stage is one that has state.
type Stage struct {
	Name string
	// Keeps says what that is. It IsBounded if event time lets all of it go.
	Keeps     string
	IsBounded bool
	// Fields names the field that holds each measure, by its meaning.
	Fields map[string]string
}

const bounded, unbounded = true, false

func (p *Plan) note(stage string, isBounded bool, keeps string) {
	p.Stages = append(p.Stages, Stage{stage, keeps, isBounded, map[string]string{}})
}

func (in Relation) noteAggregate(stage string, window *Window, measures []Measure) {
	switch {
	case window != nil:
		in.plan.note(stage, !window.IsCounted, "the totals of each key's open windows")
	case in.table != nil:
		in.plan.note(stage, unbounded, "the totals of each key, and what each row adds")
	default:
		in.plan.note(stage, unbounded, "the totals of each key")
	}
	for _, m := range measures {
		in.plan.Stages[len(in.plan.Stages)-1].Fields[m.meaning()] = m.Name
	}
}

// What the joins keep.
const (
	rowsInInterval = "both sides' rows until their interval ends"
	latestOfKeys   = "the latest right row of each key"
	rightTable     = "every right row"
	bothTables     = "every row of both sides"
)
