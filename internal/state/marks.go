package state

import "bytes"

// Mark notes how far an operator has come with work that a checkpoint may interrupt. It is saved with each key
// group, since those may be divided in another way next time. A group keeps a mark that is higher.
func (b *Backend) Mark(mark []byte) {
	b.isMarked = true
	for group := range b.groups.all() {
		if bytes.Compare(mark, b.marks[group]) > 0 {
			b.marks[group] = mark
			b.changedMarks.add(group)
		}
	}
}

// Unmark says that no work is under way.
func (b *Backend) Unmark() {
	if !b.isMarked {
		return
	}
	b.isMarked = false
	for group := range b.groups.all() {
		if b.marks[group] != nil {
			b.marks[group] = nil
			b.changedMarks.add(group)
		}
	}
}

// Marks returns each group's mark. One that has entries and no mark had no work left, and is first given the mark for that.
// They are all nil if no group has work left.
func (b *Backend) Marks(finished []byte) (marks [Groups][]byte, lowest []byte) {
	for _, mark := range b.marks {
		if mark != nil && (lowest == nil || bytes.Compare(mark, lowest) < 0) {
			lowest = mark
		}
	}
	for group := range b.groups.all() {
		if lowest != nil && b.marks[group] == nil {
			b.marks[group] = finished
			b.changedMarks.add(group)
		}
	}
	return b.marks, lowest
}
