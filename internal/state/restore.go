package state

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/state/lsm"
)

// A Migration says how to take what an earlier version of a stage saved. The zero Migration takes it as it is.
type Migration struct {
	Dropped bool
	Layouts Layouts
}

// Restore fills the stages from saved segments, within their budget. It says whether they were in another form
// than today's. A log holds one form, so it then needs a [Log.Rewrite].
func (l *Log) Restore(ctx context.Context, segments []Segment, read func(blob string) ([]byte, error), migrations map[string]Migration) (isOutdated bool, _ error) {
	if len(segments) == 0 {
		return false, nil
	}
	for _, b := range l.backends {
		b.replay = &replay{tree: b.newTree(), layouts: migrations[b.stage].Layouts}
	}
	waiting, size := map[*Backend][]Section{}, 0
	apply := func() error {
		defer clear(waiting)
		size = 0
		return l.inParallel(func(_ int, b *Backend) error { return b.replayAll(waiting[b]) })
	}
	for _, saved := range segments {
		segment := Segment{Size: saved.Size, Data: saved.Data, Blob: saved.Blob, Count: saved.Count, stages: map[string]int{}}
		l.List = append(l.List, segment)
		err := segment.Read(read, func(s Section) error {
			segment.stages[s.Stage] += s.Size()
			isOutdated = isOutdated || s.form != operations
			if migrations[s.Stage].Dropped {
				return nil
			}
			at := slices.IndexFunc(l.stages, func(stage *Stage) bool { return stage.Name == s.Stage })
			if at < 0 || l.stages[at].Backends[s.Group] == nil {
				return fmt.Errorf("it holds key group %d of stage %q, which is not this task's", s.Group, s.Stage)
			}
			b := l.stages[at].Backends[s.Group]
			if waiting[b], size = append(waiting[b], s), size+len(s.Data); size < MaxBlob {
				return nil
			}
			return apply()
		})
		if err != nil {
			return false, err
		}
	}
	if err := apply(); err != nil {
		return false, err
	}
	return isOutdated || len(migrations) > 0, l.inParallel(func(_ int, b *Backend) error { return b.loadReplayed(ctx) })
}

// A replay works out what a log leaves of each key, without decoding any value. It has a tree of the parts' keys.
// A value there is pieces: each has its group, the count of the drops before it, and the bytes of one operation.
type replay struct {
	tree    *lsm.Tree
	batch   lsm.Batch
	layouts Layouts
	// drops holds those of each group that no later one covers.
	drops      [Groups][]drop
	dropCount  uint64
	inFormat1  groupSet
	key, piece Writer
}

type drop struct {
	number, part uint64
	before       []byte
}

func (b *Backend) replayAll(sections []Section) error {
	for _, s := range sections {
		r := &Reader{Data: s.Data, Layouts: b.replay.layouts, isOwn: true}
		if s.form != operations {
			b.replayFormat1(s, r)
		}
		for r.More() {
			op, key := r.Uint(), r.Bytes()
			var value []byte
			if op%(1<<verbBits) <= opAppend {
				value = r.Bytes()
			}
			if part, verb := op>>verbBits, op%(1<<verbBits); part < uint64(len(b.parts)) && verb <= opMark {
				b.replayOne(s.Group, part, verb, key, value)
			} else {
				r.fail(ErrMalformed)
			}
		}
		if r.Err != nil {
			return r.Err
		}
	}
	if err := b.replay.tree.Write(&b.replay.batch); err != nil {
		return err
	}
	return b.trim()
}

func (b *Backend) replayOne(group Group, part, verb uint64, key, value []byte) {
	r := b.replay
	r.key.Data, r.piece.Data = append(append(r.key.Data[:0], byte(part)), key...), r.piece.Data[:0]
	r.piece.Uint(r.dropCount*Groups + uint64(group))
	r.piece.Bytes(value)
	switch verb {
	case opPut:
		r.batch.Put(r.key.Data, r.piece.Data)
	case opAppend:
		r.batch.Append(r.key.Data, r.piece.Data)
	case opDelete:
		r.batch.Delete(r.key.Data)
	case opDropBefore:
		r.dropCount++
		kept := slices.DeleteFunc(r.drops[group], func(d drop) bool { return d.part == part && bytes.Compare(d.before, key) <= 0 })
		r.drops[group] = append(kept, drop{r.dropCount, part, bytes.Clone(key)})
	case opMark:
		b.marks[group] = append([]byte(nil), key...)
		b.groups.add(group)
		b.isMarked = true
	}
}

// loadReplayed hands the parts their entries in order, and lets go of each as it does.
func (b *Backend) loadReplayed(ctx context.Context) (err error) {
	r := b.replay
	var pieces []Reader
	for !r.tree.IsEmpty() && err == nil {
		next := afterAll
		failure := r.tree.Scan(nil, func(key, value []byte) bool {
			if b.grown > max(b.period, 4<<10) {
				next = bytes.Clone(key)
				return false
			}
			var group Group
			if group, pieces = r.livePieces(key, value, pieces[:0]); len(pieces) > 0 {
				err = b.parts[key[0]].load(group, r.reader(group, key[1:]), pieces)
			}
			return err == nil
		})
		r.tree.DropBefore(next)
		if cmp.Or(err, failure) != nil {
			return cmp.Or(err, failure)
		}
		err = cmp.Or(b.trim(), ctx.Err())
	}
	for i := 0; i < len(b.parts) && err == nil; i++ {
		err = b.parts[i].flush()
	}
	b.replay = nil
	return err
}

func (r *replay) reader(group Group, data []byte) Reader {
	return Reader{Data: data, Layouts: r.layouts, isFormat1: r.inFormat1.has(group)}
}

func (r *replay) livePieces(key, value []byte, pieces []Reader) (group Group, _ []Reader) {
	for from := (Reader{Data: value}); from.More(); {
		head, data := from.Uint(), from.Bytes()
		group = Group(head % Groups)
		covers := func(d drop) bool {
			return d.number > head/Groups && d.part == uint64(key[0]) && bytes.Compare(key[1:], d.before) < 0
		}
		if !slices.ContainsFunc(r.drops[group], covers) {
			pieces = append(pieces, r.reader(group, data))
		}
	}
	return group, pieces
}
