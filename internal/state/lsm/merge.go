package lsm

import (
	"bytes"
	"slices"
	"sync"
)

// A cursor reads one run in order.
type cursor struct {
	entry
	key []byte

	run    *run
	reader blockReader
	block  int
	rest   []byte
	// age is higher for an older run.
	age int
}

var idleCursors = sync.Pool{New: func() any { return new(cursor) }}

func (c *cursor) next(disk *Disk) (found bool, err error) {
	if len(c.rest) == 0 {
		c.block++
		if c.block == len(c.run.blocks) {
			return false, nil
		}
		if c.rest, err = c.reader.read(c.run, c.block, disk); err != nil {
			return false, err
		}
	}
	c.rest = c.cut(c.rest)
	c.key = append(c.key[:c.shared], c.suffix...)
	return true, nil
}

func (c *cursor) seek(disk *Disk, from []byte) (found bool, err error) {
	if bytes.Compare(from, c.run.floor) < 0 {
		from = c.run.floor
	}
	if bytes.Compare(from, c.run.last) > 0 {
		return false, nil
	}
	c.block, c.rest = c.run.blockOf(from)-1, nil
	for {
		if found, err = c.next(disk); !found || bytes.Compare(c.key, from) >= 0 {
			return found, err
		}
	}
}

func (c *cursor) free() {
	c.reader.reset()
	*c = cursor{key: c.key, reader: c.reader}
	idleCursors.Put(c)
}

// A merger holds cursors by their keys, the newer first where those are equal. They are so few that a heap would be slower.
type merger []*cursor

// sink moves one cursor back to its place among those after it.
func (m merger) sink(i int) {
	for ; i+1 < len(m); i++ {
		if order := bytes.Compare(m[i].key, m[i+1].key); order < 0 || order == 0 && m[i].age < m[i+1].age {
			return
		}
		m[i], m[i+1] = m[i+1], m[i]
	}
}

// merge visits each key of some runs, which are oldest first, from a key on and until visit returns false.
func merge(disk *Disk, runs []*run, from []byte, visit func(key []byte, kind kind, value []byte) bool) error {
	m := make(merger, 0, len(runs))
	defer func() {
		for _, c := range m {
			c.free()
		}
	}()
	for i, r := range runs {
		c := idleCursors.Get().(*cursor)
		c.run, c.age = r, -i
		if found, err := c.seek(disk, from); err != nil {
			return err
		} else if !found {
			c.free()
			continue
		}
		m = slices.Insert(m, 0, c)
		m.sink(0)
	}
	for len(m) > 0 {
		var sum version
		n := 0
		for ; n == 0 || n < len(m) && bytes.Equal(m[n].key, m[0].key); n++ {
			sum.addOlder(m[n].kind, m[n].value)
		}
		if !visit(m[0].key, sum.kind, sum.value()) {
			return nil
		}
		for i := n - 1; i >= 0; i-- {
			if found, err := m[i].next(disk); err != nil {
				return err
			} else if found {
				m.sink(i)
				continue
			}
			m[i].free()
			m = slices.Delete(m, i, i+1)
		}
	}
	return nil
}
