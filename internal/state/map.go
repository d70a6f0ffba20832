package state

import "maps"

// NewMap declares a variable that holds a map.
func NewMap[M comparable, V any](name string, keys Codec[M], values Codec[V], err error) Variable {
	return newVariable(name, "map "+keys.Schema()+" to", values, err, func(f *form[V]) cell { return &mapCell[M, V]{keys: &keys, form: f} })
}

type mapCell[M comparable, V any] struct {
	keys  *Codec[M]
	form  *form[V]
	items map[M]Item[V]
	dirty map[M]struct{}
	// cleared says that nothing saved earlier still holds.
	cleared bool
}

// GetFromMap returns an entry that has not expired.
func GetFromMap[M comparable, V any](s *Scope, name string, key M) (value V, ok bool) {
	if c := toRead[mapCell[M, V]](s, name); c != nil {
		if item, found := c.items[key]; found && s.Time <= item.until {
			return item.Value, true
		}
	}
	return value, false
}

// EachInMap visits the entries that have not expired, until visit returns false.
func EachInMap[M comparable, V any](s *Scope, name string, visit func(M, V) bool) {
	if c := toRead[mapCell[M, V]](s, name); c != nil {
		for key, item := range c.items {
			if s.Time <= item.until && !visit(key, item.Value) {
				return
			}
		}
	}
}

// MapLen counts the entries that have not expired.
func MapLen[M comparable, V any](s *Scope, name string) (n int) {
	if c := toRead[mapCell[M, V]](s, name); c != nil && !c.form.expires {
		return len(c.items)
	}
	EachInMap(s, name, func(M, V) bool { n++; return true })
	return n
}

// SetInMap adds or replaces an entry.
func SetInMap[M comparable, V any](s *Scope, name string, key M, value V) {
	c, until := toChange[mapCell[M, V]](s, name)
	if old, found := c.items[key]; found {
		until = max(until, old.until)
	}
	if c.items == nil {
		c.items = map[M]Item[V]{}
	}
	c.rememberEntry(s, key)
	c.items[key] = Item[V]{value, until}
}

// DeleteFromMap removes an entry.
func DeleteFromMap[M comparable, V any](s *Scope, name string, key M) {
	if c := toRead[mapCell[M, V]](s, name); c != nil {
		if _, found := c.items[key]; found {
			remember(s, c)
			c.rememberEntry(s, key)
			delete(c.items, key)
		}
	}
}

// ClearMap removes every entry.
func ClearMap[M comparable, V any](s *Scope, name string) {
	if c := toRead[mapCell[M, V]](s, name); c != nil && len(c.items) > 0 {
		remember(s, c)
		c.items, c.dirty, c.cleared = nil, nil, true
	}
}

// rememberEntry is called before an entry changes.
func (c *mapCell[M, V]) rememberEntry(s *Scope, key M) {
	c.touch(key)
	if s.Undoable {
		items := c.items
		old, found := items[key]
		s.undo = append(s.undo, func() {
			items[key] = old
			if !found {
				delete(items, key)
			}
		})
	}
}

func (c *mapCell[M, V]) touch(key M) {
	if c.dirty == nil {
		c.dirty = map[M]struct{}{}
	}
	c.dirty[key] = struct{}{}
}

func (c *mapCell[M, V]) len() int { return len(c.items) }

func (c *mapCell[M, V]) write(w *Writer, whole bool) {
	keys, n := maps.Keys(c.dirty), len(c.dirty)
	whole = whole || c.cleared
	if whole {
		keys, n = maps.Keys(c.items), len(c.items)
	}
	w.Bool(whole)
	w.Uint(uint64(n))
	var (
		key   M
		item  Item[V]
		found bool
	)
	for key = range keys {
		c.keys.Write(w, &key)
		item, found = c.items[key]
		w.Bool(found)
		if found {
			c.form.write(w, &item)
		}
	}
	c.dirty, c.cleared = nil, false
}

func (c *mapCell[M, V]) read(r *Reader) {
	if r.Bool() || c.items == nil {
		c.items = map[M]Item[V]{}
	}
	for range r.count(1) {
		var (
			key  M
			item Item[V]
		)
		c.keys.Read(r, &key)
		if r.Bool() {
			c.form.read(r, &item)
			c.items[key] = item
		} else {
			delete(c.items, key)
		}
	}
}

func (c *mapCell[M, V]) expire(now int64) int64 {
	next, before := Never, len(c.items)
	for key, item := range c.items {
		if item.until > now {
			next = min(next, item.until)
			continue
		}
		c.touch(key)
		delete(c.items, key)
	}
	if len(c.items) < before/2 {
		c.items = shrunk(c.items)
	}
	return next
}

// shrunk copies a map, since a map never gives memory back.
func shrunk[K comparable, V any](m map[K]V) map[K]V {
	small := make(map[K]V, len(m))
	maps.Copy(small, m)
	return small
}
