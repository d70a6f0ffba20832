package state

// NewValue declares a variable that holds one value.
func NewValue[V any](name string, values Codec[V], err error) Variable {
	return newVariable(name, "value", values, err, func(f *form[V]) cell { return &valueCell[V]{form: f} })
}

type valueCell[V any] struct {
	form       *form[V]
	item       Item[V]
	set, dirty bool
}

// GetValue returns the value, if there is one that has not expired.
func GetValue[V any](s *Scope, name string) (value V, ok bool) {
	if c := toRead[valueCell[V]](s, name); c != nil && c.set && s.Time <= c.item.until {
		return c.item.Value, true
	}
	return value, false
}

// SetValue replaces the value.
func SetValue[V any](s *Scope, name string, value V) {
	c, until := toChange[valueCell[V]](s, name)
	if c.set {
		until = max(until, c.item.until)
	}
	c.item, c.set, c.dirty = Item[V]{value, until}, true, true
}

// ClearValue removes the value.
func ClearValue[V any](s *Scope, name string) {
	if c := toRead[valueCell[V]](s, name); c != nil && c.set {
		remember(s, c)
		c.clear()
	}
}

func (c *valueCell[V]) clear() { c.item, c.set, c.dirty = Item[V]{}, false, true }

func (c *valueCell[V]) len() int {
	if c.set {
		return 1
	}
	return 0
}

const (
	valueSame = iota
	valueGone
	valueNew
)

func (c *valueCell[V]) write(w *Writer, whole bool) {
	switch {
	case !whole && !c.dirty:
		w.Uint(valueSame)
	case !c.set:
		w.Uint(valueGone)
	default:
		w.Uint(valueNew)
		c.form.write(w, &c.item)
	}
	c.dirty = false
}

func (c *valueCell[V]) read(r *Reader) {
	switch r.Uint() {
	case valueGone:
		c.item, c.set = Item[V]{}, false
	case valueNew:
		c.form.read(r, &c.item)
		c.set = true
	}
}

func (c *valueCell[V]) expire(now int64) int64 {
	if c.set && c.item.until <= now {
		c.clear()
	}
	if !c.set {
		return Never
	}
	return c.item.until
}
