package state

import (
	"math"
	"slices"
)

// A Saver is state that a [Log] can save and restore.
type Saver interface {
	Count(Group) Count
	// Save writes what changed in each of its groups since the last save, or everything where the
	// section is a snapshot. It leaves the other sections alone, since their savers run beside it.
	Save(*[Groups]Section)
	// Load applies a group's sections, from its last snapshot on.
	Load(Group, []Reader) error
}

// A Count is the size of a key group, in entries.
type Count struct{ Live, Changed int }

// A Section is what one checkpoint saves of one key group.
type Section struct {
	Snapshot bool
	Writer
}

// A Stage is the state that one task holds for one stage.
type Stage struct {
	Name string
	// Savers holds the owner of each group, or nil where the task does not hold the group.
	Savers [Groups]Saver

	groups [Groups]logged
}

// logged is what the log knows of one group.
type logged struct {
	base      int64 // the segment with the group's last snapshot
	entrySize float64
	live      int // at the last cut
}

// A Segment is a run of sections, kept in the checkpoint itself while small and in a blob after that.
type Segment struct {
	Number int64  `json:"number"`
	Size   int    `json:"size"`
	Blob   string `json:"blob,omitempty"`
	Data   []byte `json:"data,omitempty"`
}

// A Log is a task's saved state: segments of changes, oldest first. When it has grown to twice the
// live state, the groups with the oldest snapshots are saved whole, a few between checkpoints, and
// the segments that no group needs any more fall off its front.
type Log struct {
	Stages   []*Stage
	Segments []Segment

	cut []*[Groups]Section
	// credit is how many bytes of snapshots are due, or overpaid if it is negative.
	credit float64
}

const (
	maxInline   = 32 << 10 // inline segments are written again with every checkpoint
	maxSegment  = 4 << 20  // a soft limit, since a section is never split
	slack       = 4 << 10  // growth that is not worth a snapshot
	minSnapshot = 256 << 10
)

// Append adds the last cut to the log, and may run beside the stages. It hands each new blob to put,
// which returns its name.
func (l *Log) Append(put func(data []byte) string) {
	sections := l.cut
	l.cut = nil
	next := int64(1)
	if n := len(l.Segments); n > 0 {
		next = l.Segments[n-1].Number + 1
	}
	var segment Writer
	seal := func() {
		if len(segment.Data) > 0 {
			l.Segments = append(l.Segments, Segment{Number: next, Size: len(segment.Data), Data: segment.Data})
			segment, next = Writer{}, next+1
		}
	}
	for i, stage := range l.Stages {
		if sections[i] == nil {
			continue
		}
		left, largest := 0, 0
		for group := range sections[i] {
			size := len(stage.Name) + 16 + len(sections[i][group].Data)
			left, largest = left+size, max(largest, size)
		}
		for group := range sections[i] {
			section := &sections[i][group]
			if !section.Snapshot && len(section.Data) == 0 {
				continue
			}
			// A segment gets its room at once, since growing it by steps leaves five times as much garbage.
			before := len(segment.Data)
			segment.Data = slices.Grow(segment.Data, min(left, maxSegment+largest-before))
			writeSection(&segment, stage.Name, Group(group), section)
			left -= len(segment.Data) - before
			if section.Snapshot {
				stage.noteSnapshot(Group(group), next, len(segment.Data)-before, stage.groups[group].live)
			}
			if len(segment.Data) >= maxSegment {
				seal()
			}
		}
	}
	seal()
	l.trim()
	l.spill(put)
}

func (s *Stage) noteSnapshot(group Group, segment int64, size, entries int) {
	s.groups[group] = logged{base: segment, entrySize: float64(size) / float64(max(entries, 1)), live: entries}
}

// trim drops the segments before the oldest snapshot in use. An empty group needs none: whatever
// remains of it is followed by its empty snapshot.
func (l *Log) trim() {
	oldest := int64(math.MaxInt64)
	for _, stage := range l.Stages {
		for _, known := range stage.groups {
			if known.live > 0 {
				oldest = min(oldest, known.base)
			}
		}
	}
	l.Segments = slices.DeleteFunc(l.Segments, func(s Segment) bool { return s.Number < oldest })
}

// spill joins inline segments into blobs once they are large enough. A joined segment takes the
// number of its last part, so it stays for as long as any part is needed.
func (l *Log) spill(put func([]byte) string) {
	for first, i, size := 0, 0, 0; i < len(l.Segments); i++ {
		if l.Segments[i].Blob != "" {
			first = i + 1
			continue
		}
		size += l.Segments[i].Size
		if size <= maxInline {
			continue
		}
		data := l.Segments[first].Data
		for _, part := range l.Segments[first+1 : i+1] {
			data = append(slices.Grow(data, size-len(data)), part.Data...)
		}
		l.Segments = slices.Replace(l.Segments, first, i+1, Segment{Number: l.Segments[i].Number, Size: size, Blob: put(data)})
		first, i, size = first+1, first, 0
	}
}

func writeSection(w *Writer, stage string, group Group, section *Section) {
	header := uint64(group) << 1
	if section.Snapshot {
		header |= 1
	}
	w.Text(stage)
	w.Uint(header)
	w.Bytes(section.Data)
}
