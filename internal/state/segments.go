package state

import (
	"slices"
	"strconv"
)

// A Section is some changes to one key group of one stage. It is stored as the stage's name, its
// kind and its data, each as a varint or behind one.
type Section struct {
	Stage string
	Group Group
	Data  []byte
	form  sectionForm
}

type sectionForm uint8

const (
	operations sectionForm = iota
	changesOfFormat1
	snapshotOfFormat1
)

// Head returns what is stored before the data.
func (s Section) Head() []byte {
	var w Writer
	w.Text(s.Stage)
	if s.form == operations {
		w.Uint(2*Groups + uint64(s.Group))
	} else {
		w.Uint(uint64(s.Group)<<1 | uint64(s.form-changesOfFormat1))
	}
	w.Uint(uint64(len(s.Data)))
	return w.Data
}

// Size is that of the stored form.
func (s Section) Size() int { return len(s.Head()) + len(s.Data) }

// EachSection visits the whole sections at the front of some bytes, which it lends them, and returns the rest.
func EachSection(data []byte, visit func(Section) error) (rest []byte, _ error) {
	for len(data) > 0 {
		r := Reader{Data: data}
		stage, kind, content := r.Bytes(), r.Uint(), r.Bytes()
		s := Section{Stage: string(stage), Group: Group(kind % Groups), Data: content}
		switch {
		case r.Err != nil:
			return data, nil //nolint:nilerr // The section goes on in the next blob.
		case kind >= 3*Groups:
			return nil, ErrMalformed
		case kind < 2*Groups:
			s.Group, s.form = Group(kind>>1), changesOfFormat1+sectionForm(kind&1)
		}
		if err := visit(s); err != nil {
			return nil, err
		}
		data = r.Data
	}
	return nil, nil
}

// A Segment is a run of sections. It is in the checkpoint itself while it is small, then in one
// blob, and at last in a numbered series of them, so that a checkpoint names few segments however many blobs it has.
type Segment struct {
	Size int    `json:"size"`
	Data []byte `json:"data,omitempty"`
	Blob string `json:"blob,omitempty"`
	// Count, if not zero, is the length of a series. A section may go on from one of its blobs into the next.
	Count int `json:"count,omitempty"`

	// cut is the last that it has sections of.
	cut int64
	// stages divides the size.
	stages map[string]int
	// held is what a small blob contains, until it joins a series.
	held []byte
	// isOpen says that the series is this owner's, who may add to it.
	isOpen bool
}

// Blobs names those that hold the segment, in order.
func (s Segment) Blobs() (names []string) {
	if s.Count == 0 && s.Blob != "" {
		return []string{s.Blob}
	}
	for i := range s.Count {
		names = append(names, s.blob(i))
	}
	return names
}

func (s Segment) blob(i int) string { return s.Blob + "." + strconv.Itoa(i) }

// Read visits the segment's sections, and holds one blob at a time. They may be kept.
func (s Segment) Read(read func(blob string) ([]byte, error), visit func(Section) error) error {
	rest, err := EachSection(s.Data, visit)
	for _, name := range s.Blobs() {
		var data []byte
		if err == nil {
			data, err = read(name)
		}
		if len(rest) > 0 {
			data = append(rest, data...)
		}
		if err == nil {
			rest, err = EachSection(data, visit)
		}
	}
	if err == nil && len(rest) > 0 {
		return ErrMalformed
	}
	return err
}

// A BlobStore takes a task's blobs. They count once a checkpoint names them.
type BlobStore struct {
	NewName func() string
	// Put only borrows the data.
	Put func(name string, data []byte) error
}

const (
	// MaxBlob bounds one call to a store.
	MaxBlob = 2 << 20
	// maxInline bounds the segments in a checkpoint. They are written again with each, and maxCarried bounds that.
	maxInline, maxInlineSegments, maxCarried = 32 << 10, 8, 64 << 10
	// Small blobs join a series once they add up to maxSmall, or when minSeries bytes come at once.
	maxSmall, minSeries = 1 << 20, 256 << 10
	// A series is dropped as a whole, so it ends once it is a seriesShare of the log.
	seriesShare = 8
)

// Segments are a task's saved state, oldest first.
type Segments struct {
	List []Segment
	// Unused names the blobs that are no longer in the list, to be deleted once a checkpoint has saved it.
	Unused []string

	cut int64
	// carried counts the bytes of the segments in the checkpoint, once for each time that they were written again.
	carried int
}

func sizeOf(segments []Segment) (size int) {
	for _, s := range segments {
		size += s.Size
	}
	return size
}

// Add appends sections, and stores the blobs that they need.
func (s *Segments) Add(sections []Section, to BlobStore) error {
	if len(sections) == 0 {
		return nil
	}
	next := Segment{cut: s.cut, stages: map[string]int{}}
	var pieces [][]byte
	for _, section := range sections {
		head := section.Head()
		pieces = append(pieces, head, section.Data)
		next.Size, next.stages[section.Stage] = next.Size+len(head)+len(section.Data), next.stages[section.Stage]+len(head)+len(section.Data)
	}
	small := s.lastWhere(func(s Segment) bool { return s.Data != nil || s.held != nil })
	inline := s.lastWhere(func(s Segment) bool { return s.Data != nil })
	if inline == len(s.List) {
		s.carried = 0
	}
	s.carried += sizeOf(s.List[inline:])
	switch {
	case next.Size >= minSeries || next.Size+sizeOf(s.List[small:]) >= maxSmall:
		return s.addToSeries(&next, append(s.absorb(small, &next), pieces...), to)
	case next.Size+sizeOf(s.List[inline:]) > maxInline || s.carried > maxCarried:
		// Blobs that would fit in a checkpoint are merged once together they would not, so that few are listed.
		from := s.lastWhere(func(s Segment) bool { return s.Data != nil || s.held != nil && s.Size <= maxInline })
		if next.Size+sizeOf(s.List[from:]) <= maxInline {
			from = inline
		}
		next.Blob, next.held = to.NewName(), slices.Concat(append(s.absorb(from, &next), pieces...)...)
		s.List = append(s.List, next)
		return to.Put(next.Blob, next.held)
	}
	if len(s.List)-inline >= maxInlineSegments {
		pieces = append(s.absorb(inline, &next), pieces...)
	}
	next.Data = slices.Concat(pieces...)
	s.List = append(s.List, next)
	return nil
}

// lastWhere returns where the segments at the end that are of some kind begin.
func (s *Segments) lastWhere(is func(Segment) bool) int {
	i := len(s.List)
	for i > 0 && is(s.List[i-1]) {
		i--
	}
	return i
}

// absorb moves the last segments' sizes into another, and returns their contents.
func (s *Segments) absorb(from int, into *Segment) (contents [][]byte) {
	for _, old := range s.List[from:] {
		contents, s.Unused = append(contents, old.Data, old.held), append(s.Unused, old.Blobs()...)
		into.addSizeOf(old)
	}
	s.List = slices.Delete(s.List, from, len(s.List))
	return contents
}

func (s *Segment) addSizeOf(other Segment) {
	s.Size += other.Size
	for stage, size := range other.stages {
		s.stages[stage] += size
	}
}

func (s *Segments) addToSeries(next *Segment, pieces [][]byte, to BlobStore) error {
	left := next.Size
	if n := len(s.List) - 1; n >= 0 && s.List[n].isOpen && seriesShare*s.List[n].Size < sizeOf(s.List) {
		next.addSizeOf(s.List[n])
		next.Blob, next.Count, s.List = s.List[n].Blob, s.List[n].Count, s.List[:n]
	} else {
		next.Blob = to.NewName()
	}
	blob := make([]byte, 0, min(left, MaxBlob))
	for _, piece := range pieces {
		for len(piece) > 0 {
			n := min(len(piece), MaxBlob-len(blob))
			if blob, piece, left = append(blob, piece[:n]...), piece[n:], left-n; len(blob) < MaxBlob && left > 0 {
				continue
			}
			if err := to.Put(next.blob(next.Count), blob); err != nil {
				return err
			}
			blob, next.Count = blob[:0], next.Count+1
		}
	}
	next.isOpen = true
	s.List = append(s.List, *next)
	return nil
}

// dropBefore drops the segments that have nothing of a cut or a later one.
func (s *Segments) dropBefore(cut int64) {
	n := 0
	for ; n < len(s.List) && s.List[n].cut < cut; n++ {
		s.Unused = append(s.Unused, s.List[n].Blobs()...)
	}
	s.List = slices.Delete(s.List, 0, n)
}
