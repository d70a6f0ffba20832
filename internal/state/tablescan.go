package state

import (
	"bytes"
	"cmp"
	"slices"
)

// A Row is one key with its values in several panes.
type Row[K comparable, V any] struct {
	Key    K
	Values []V
	// Place is the row's among the others, which is the same in every process. It begins with the key group.
	Place []byte
}

// A scan takes so many entries from all its panes together, and so many bytes, unless that would leave a pane fewer than minScanned.
const maxScanned, maxScannedBytes, minScanned = 4096, 4 << 20, 4

type scanned struct{ place, value []byte }

// Rows returns the first few rows of some panes from a place on, or none if there are no more. The values are
// copies, in the order of the panes. It moves those panes out of the cache, and is for when they do not fit there.
func (t *Table[K, V]) Rows(ids []PaneID, from []byte) (rows []Row[K, V], err error) {
	found, err := t.scan(ids, from)
	for _, one := range found {
		if len(rows) == 0 || !bytes.Equal(rows[len(rows)-1].Place, one.place) {
			t.decodeGroupAndKey(t.read(one.place))
			rows = append(rows, Row[K, V]{Key: t.key, Place: one.place})
		}
		row := &rows[len(rows)-1]
		row.Values = append(row.Values, *new(V))
		if t.form.Read(t.read(one.value), &row.Values[len(row.Values)-1]); t.reader.Err != nil {
			err = cmp.Or(err, unreadable(t.reader.Err))
		}
	}
	t.decoded += len(found)
	return rows, t.backend.blame(err)
}

func (t *Table[K, V]) scan(ids []PaneID, from []byte) (found []scanned, _ error) {
	panes := make([]*Pane[K, V], len(ids))
	for i, id := range ids {
		panes[i] = t.panes[id]
	}
	if err := t.keepOnly(panes, func(*Entry[K, V]) bool { return false }); err != nil {
		return nil, err
	}
	// Every pane has been read up to the end, so the rows before it are whole.
	end := afterAll
	var room []byte
	for _, id := range ids {
		prefix, entries, size := t.appendPane(nil, id), 0, 0
		err := t.tree.Scan(slices.Concat(prefix, from), func(key, value []byte) bool {
			place, isOwn := bytes.CutPrefix(key, prefix)
			if !isOwn || bytes.Compare(place, end) >= 0 {
				return false
			}
			if entries >= minScanned && (entries >= maxScanned/len(ids) || size >= maxScannedBytes/len(ids)) {
				end = bytes.Clone(place)
				return false
			}
			at := len(room)
			room = append(append(room, place...), value...)
			found = append(found, scanned{room[at : at+len(place)], room[at+len(place):]})
			entries, size = entries+1, size+len(room)-at
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	if len(ids) > 1 {
		found = slices.DeleteFunc(found, func(s scanned) bool { return bytes.Compare(s.place, end) >= 0 })
		slices.SortStableFunc(found, func(a, b scanned) int { return bytes.Compare(a.place, b.place) })
	}
	return found, nil
}
