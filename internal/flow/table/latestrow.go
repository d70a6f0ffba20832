package table

import "github.com/sluice/sluice/internal/state"

// A latestRow is what a [Latest] stage knows of one key.
type latestRow struct {
	// exists and kept are as later stages have been told, and held is the change that waits for the cut.
	exists bool
	kept   string
	held   *heldRow

	order  order
	origin string
	others []Update
	// changed is the time of its last update. Lifetime is the stage's, and is not saved.
	changed, lifetime int64
}

type heldRow struct {
	Image
	time, offset int64
	split        int
}

func (e *latestRow) current() Image {
	if e.held != nil {
		return e.held.Image
	}
	return Image{Exists: e.exists, Kept: e.kept}
}

// due puts deletions first, so that a target's unique index is free for the rows that take their places.
func (e *latestRow) due() state.Times {
	times := due(e.held != nil, 0)
	if e.held != nil && e.held.Exists {
		times = due(true, 1)
	}
	if e.lifetime > 0 {
		times[state.EventTime] = e.changed + e.lifetime - 1
	}
	return times
}

func (spec Latest) form() state.Form[latestRow] {
	return state.Form[latestRow]{Write: spec.write, Read: spec.read}
}

func (spec Latest) write(w *state.Writer, e *latestRow) {
	w.Bool(e.exists)
	w.Text(e.kept)
	switch spec.Ordering {
	case ByVersion:
		e.order.write(w)
	case ByOrigin:
		w.Text(e.origin)
		w.Uint(uint64(len(e.others)))
		for _, other := range e.others {
			w.Text(other.Stamp.Origin)
			w.Text(other.Kept)
			w.Text(other.Passed)
		}
	}
	if spec.Lifetime > 0 {
		w.Int(e.changed)
	}
	if h := e.held; h != nil {
		w.Bool(h.Exists)
		w.Text(h.Kept)
		w.Text(h.Passed)
		w.Int(h.time)
		w.Int(h.offset)
		w.Int(int64(h.split))
	}
}

func (spec Latest) read(r *state.Reader, e *latestRow) {
	text := func() string { return string(r.Bytes()) }
	e.exists, e.kept = r.Bool(), text()
	switch spec.Ordering {
	case ByVersion:
		e.order.read(r)
	case ByOrigin:
		e.origin = text()
		for n := r.Uint(); n > 0 && r.Err == nil; n-- {
			e.others = append(e.others, Update{Stamp: Stamp{Origin: text()}, Kept: text(), Passed: text()})
		}
	}
	if spec.Lifetime > 0 {
		e.changed, e.lifetime = r.Int(), spec.Lifetime.Milliseconds()
	}
	if r.More() {
		e.held = &heldRow{Image{r.Bool(), text(), text()}, r.Int(), r.Int(), int(r.Int())}
	}
}
