package state

import (
	"bytes"
	"cmp"
	"slices"
)

// Load says whether some panes' Entries are all that they hold. It first decodes those that are not, if the cache has room.
func (t *Table[K, V]) Load(ids []PaneID) (bool, error) {
	missing := 0
	for i := 0; i < len(ids) && !t.tree.IsEmpty(); i++ {
		missing += t.panes[ids[i]].uncached
	}
	if missing == 0 {
		return true, nil
	}
	if t.isOverfull(missing, t.total.Keys) || t.cached()+missing*t.cost(0) > t.backend.host.Budget.allowance(t.backend.charged)/2 {
		return false, nil
	}
	var failure error
	for _, id := range ids {
		pane, prefix := t.Pane(id), t.appendPane(nil, id)
		if pane.uncached == 0 {
			continue
		}
		err := t.tree.Scan(prefix, func(key, value []byte) bool {
			_, group := t.decodeKey(t.read(key))
			if _, isCached := pane.index[t.key]; !isCached {
				_, failure = t.decode(pane, group, len(key), value)
			}
			return failure == nil && pane.uncached > 0
		})
		if err = cmp.Or(err, failure); err != nil {
			return false, t.backend.blame(err)
		}
	}
	return true, nil
}

// A Row is one key with its values in several panes.
type Row[K comparable, V any] struct {
	Key    K
	Values []V
	// Place is the row's among the others, which is the same in every process. It begins with the key group.
	Place []byte
}

// A scan takes so many entries from all its panes together, and so many bytes, unless that would leave a pane fewer than minScanned.
const maxScanned, maxScannedBytes, minScanned = 4096, 4 << 20, 4

// A scanned entry is a place and a value, by where they begin and end in a buffer.
type scanned struct{ place, value, end int }

// Rows returns the first few rows of some panes from a place on, or none if there are no more. The values are
// copies, in the order of the panes. It moves those panes out of the cache, and is for when they do not fit there.
func (t *Table[K, V]) Rows(ids []PaneID, from []byte) (rows []Row[K, V], _ error) {
	panes := make([]*Pane[K, V], len(ids))
	for i, id := range ids {
		panes[i] = t.panes[id]
	}
	if err := t.keepOnly(panes, func(*Entry[K, V]) bool { return false }); err != nil {
		return nil, t.backend.blame(err)
	}
	data, found, err := t.scan(ids, from)
	rows, values := make([]Row[K, V], 0, len(found)), make([]V, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		if place := data[found[i].place:found[i].value]; i == 0 || !bytes.Equal(rows[len(rows)-1].Place, place) {
			t.decodeGroupAndKey(t.read(place))
			rows = append(rows, Row[K, V]{t.key, values[i:i], place})
		}
		row := &rows[len(rows)-1]
		row.Values = row.Values[:len(row.Values)+1]
		t.form.Read(t.read(data[found[i].value:found[i].end]), &values[i])
		if t.reader.Err != nil {
			err = unreadable(t.reader.Err)
		}
	}
	t.decoded += len(found)
	if t.isThrashing(len(data), len(rows)) {
		t.backend.host.Thrashing(t.backend.stage)
	}
	return rows, t.backend.blame(err)
}

func (t *Table[K, V]) scan(ids []PaneID, from []byte) (data []byte, found []scanned, _ error) {
	// Every pane is read up to the end, so the rows before it are whole.
	end := afterAll
	for _, id := range ids {
		prefix, first, start := t.appendPane(nil, id), len(found), len(data)
		err := t.tree.Scan(slices.Concat(prefix, from), func(key, value []byte) bool {
			place, isOwn := bytes.CutPrefix(key, prefix)
			if !isOwn || bytes.Compare(place, end) >= 0 {
				return false
			}
			if n := len(found) - first; n >= minScanned && (n >= maxScanned/len(ids) || len(data)-start >= maxScannedBytes/len(ids)) {
				end = bytes.Clone(place)
				return false
			}
			found = append(found, scanned{len(data), len(data) + len(place), len(data) + len(place) + len(value)})
			data = append(append(data, place...), value...)
			return true
		})
		if err != nil {
			return nil, nil, err
		}
	}
	if len(ids) > 1 {
		found = slices.DeleteFunc(found, func(s scanned) bool { return bytes.Compare(data[s.place:s.value], end) >= 0 })
		slices.SortFunc(found, func(a, b scanned) int {
			return cmp.Or(bytes.Compare(data[a.place:a.value], data[b.place:b.value]), a.place-b.place)
		})
	}
	return data, found, nil
}
