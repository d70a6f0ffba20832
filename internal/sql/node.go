package sql

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/syntax"
)

// A node is an operation on rows. None is changed once it is made, so several queries may share one.
type node interface {
	facts() *traits
	// lag says how far each row's event time is past a value, if that is fixed. Callers use [lagOf].
	lag(s *scalar) (_ time.Duration, isKnown bool)
	// lower is given the leaves that are read of it.
	lower(l *lowering, needs []*scalar) lowered
}

type traits struct {
	// meaning is equal for nodes that give the same rows. It is part of the stored format.
	meaning string
	// depth is above that of each node below which has leaves.
	depth   int
	sources []string
	// changes says why the rows are a table, and is empty for a stream.
	changes string
	// key has the parts of a table's, or of what no two rows of a stream share if it isUnique.
	key      []keyPart
	isUnique bool
}

// A keyPart is the scalars that have its value. The query may have none.
type keyPart []*scalar

func (t *traits) facts() *traits { return t }
func (t *traits) isTable() bool  { return t.changes != "" }
func (t *traits) hasKey() bool   { return t.isTable() || t.isUnique }

func keyOf(parts ...*scalar) []keyPart {
	return each(parts, func(s *scalar) keyPart { return keyPart{s} })
}

func (k keyPart) has(s *scalar) bool { return slices.ContainsFunc(k, s.is) }

// above gives the depth and the sources of a node with leaves of its own.
func above(at int, inputs ...node) (t traits) {
	for _, in := range inputs {
		t.depth, t.sources = max(t.depth, in.facts().depth+1), append(t.sources, in.facts().sources...)
	}
	if t.depth > syntax.MaxNesting {
		fail(at, "with its views, the query nests more than %d levels deep", syntax.MaxNesting)
	}
	slices.Sort(t.sources)
	t.sources = slices.Compact(t.sources)
	return t
}

// lagOf also sees through a fixed interval that is added to a time.
func lagOf(n node, s *scalar) (time.Duration, bool) {
	if lag, isKnown := n.lag(s); isKnown || s.op != "+" && s.op != "-" {
		return lag, isKnown
	}
	base, shift := s.args[0], s.args[1]
	if s.op == "+" && base.value != nil {
		base, shift = shift, base
	}
	const farthest = 100 * 365 * 24 * time.Hour // so that no sum of two overflows
	if shift.value == nil || shift.Type.Kind != rows.Duration || shift.value.Duration()%time.Millisecond != 0 || shift.value.Duration().Abs() > farthest {
		return 0, false
	}
	lag, isKnown := lagOf(n, base)
	if s.op == "+" {
		lag -= shift.value.Duration()
	} else {
		lag += shift.value.Duration()
	}
	return lag, isKnown && lag.Abs() <= farthest
}

func isEventTime(n node, s *scalar) bool {
	lag, isKnown := lagOf(n, s)
	return isKnown && lag == 0
}

// lowered is a node in the plan.
type lowered struct {
	plan.Relation
	// id is equal for those that are the same stages.
	id   string
	leaf func(*scalar) plan.Expr
}

func (in lowered) compile(s *scalar) plan.Expr {
	e := s.operand()
	if s.leaf != nil {
		e = in.leaf(s)
	} else if s.value == nil {
		e, _ = s.build(in.compileAll(s.args)) // It has been built of the same types before.
	}
	e.Type, e.Text, e.Meaning = s.Type, s.meaning, s.meaning
	return e
}

func (in lowered) compileAll(scalars []*scalar) []plan.Expr { return each(scalars, in.compile) }

func (in lowered) named(scalars []*scalar) []plan.Named {
	return each(scalars, func(s *scalar) plan.Named { return plan.Named{Name: s.meaning, Expr: in.compile(s)} })
}

func (in lowered) input(key, carried []*scalar) plan.Input {
	return plan.Input{Rows: in.Relation, Key: in.compileAll(key), Carried: in.named(carried)}
}

// inSlots is for rows that have these leaves in their first slots.
func inSlots(rows plan.Relation, leaves ...[]*scalar) lowered {
	all := slices.Concat(leaves...)
	return lowered{Relation: rows, leaf: func(s *scalar) plan.Expr { return plan.Slot(slices.IndexFunc(all, s.is), s.Type) }}
}

// A lowering makes each stage once, however many nodes ask for it.
type lowering struct {
	*binder
	// at is the statement that is being lowered.
	at           int
	nodes, built map[string]lowered
	names        map[string]int
}

func newLowering(b *binder) *lowering {
	return &lowering{binder: b, nodes: map[string]lowered{}, built: map[string]lowered{}, names: map[string]int{}}
}

// lower gives rows of which all the scalars can be worked out.
func (l *lowering) lower(n node, scalars ...[]*scalar) lowered {
	needs := leavesOf(slices.Concat(scalars...)...)
	id := n.facts().meaning + " for " + listed(needs)
	if _, isDone := l.nodes[id]; !isDone {
		l.nodes[id] = n.lower(l, needs)
	}
	if len(l.nodes) > MaxStages {
		fail(l.at, "with its views, the query has more than %d stages", MaxStages)
	}
	return l.nodes[id]
}

// stage builds one for a version and inputs, unless it has been. Its name is the title, with a number if another has that.
func (l *lowering) stage(title, version string, build func(stage string) lowered, inputs ...lowered) lowered {
	id := brief(version + " of " + strings.Join(each(inputs, func(in lowered) string { return in.id }), ", "))
	if _, isBuilt := l.built[id]; !isBuilt {
		out := build(l.name(title))
		out.id = id
		l.built[id] = out
	}
	return l.built[id]
}

func (l *lowering) name(title string) string {
	if l.Discreet != nil {
		title = l.Discreet(title)
	}
	// Stages that serve another have its name, and then words in brackets.
	title = strings.ReplaceAll(shortened(oneLine(title), 80), " (", "(")
	l.names[title]++
	if n := l.names[title]; n > 1 {
		return title + " " + strconv.Itoa(n)
	}
	return title
}

// versionOf is saved with a stage's state, which is refused under any other.
func versionOf(n node, kept ...[]*scalar) string {
	typed := each(slices.Concat(kept...), func(s *scalar) string { return s.meaning + " " + s.Type.String() })
	return n.facts().meaning + ", keeping " + strings.Join(typed, ", ")
}

// retimed gives each row the event time of a value, plus a lag.
func (l *lowering) retimed(in lowered, by *scalar, lag time.Duration) lowered {
	return l.stage("time by "+by.meaning, by.meaning+" + "+lag.String(), func(stage string) lowered {
		return lowered{Relation: in.Retimed(stage, in.compile(by), lag), leaf: in.leaf}
	}, in)
}

// owned divides leaves into those of the node at a depth, and those that pass through it.
func owned(leaves []*scalar, depth int) (own, passing []*scalar) {
	return where(leaves, func(s *scalar) bool { return s.depth == depth }), where(leaves, func(s *scalar) bool { return s.depth != depth })
}
