package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/sluice/sluice/internal/state/lsm"
)

// An Order is a record's place in a queue.
type Order [6]int64

// A Queue gives records back by their order, and those that tie by their saved form.
//
// New records are in a heap. A cut or the lack of room moves them to the log and a tree, where a record
// is a key: its order, itself, and a serial number to tell equal ones apart. Its value is its group.
type Queue[T any] struct {
	backend *Backend
	part    uint64
	records Codec[T]
	orderOf func(*T) Order

	heap heap[*queued[T]]
	idle []*queued[T]

	tree  *lsm.Tree
	batch lsm.Batch
	// inTree counts what has not been taken, of which next holds the first few, decoded.
	inTree Size
	next   []*queued[T]
	// taken is the key of the last record that left the tree, and takenFrom the groups whose log has yet to hear of it.
	taken     []byte
	takenFrom groupSet
	// A rewrite goes on from the key rewritten. It passes over the serial numbers after oldSerial, which were logged since it began.
	rewritten         []byte
	serial, oldSerial uint64
	average           int
	encoded           Writer
}

type queued[T any] struct {
	order  Order
	record T
	group  Group
	key    []byte // if it is from the tree
}

// NewQueue adds an empty queue to a backend.
func NewQueue[T any](b *Backend, records Codec[T], orderOf func(*T) Order) *Queue[T] {
	// Serial numbers begin at random, so that they differ from those of earlier owners.
	q := &Queue[T]{backend: b, records: records, orderOf: orderOf, tree: b.newTree(), serial: rand.Uint64(), encoded: Writer{sortsMaps: true}}
	q.part, q.heap.less = b.add(q), func(a, b **queued[T]) bool { return q.precedes(*a, *b) }
	return q
}

func (q *Queue[T]) precedes(a, b *queued[T]) bool {
	if order := slices.Compare(a.order[:], b.order[:]); order != 0 {
		return order < 0
	}
	return q.records.Compare(a.record, b.record) < 0
}

// Len counts the records.
func (q *Queue[T]) Len() int { return len(q.heap.items) + q.inTree.Keys }

// Push adds a record.
func (q *Queue[T]) Push(group Group, record T) {
	var item *queued[T]
	if n := len(q.idle); n > 0 {
		item, q.idle = q.idle[n-1], q.idle[:n-1]
	} else {
		item = new(queued[T])
	}
	item.record, item.group = record, group
	item.order = q.orderOf(&item.record)
	q.heap.push(item)
	q.backend.groups.add(group)
	q.backend.grown += q.cost()
}

// First returns the first number in the order of the first record, or [Never].
func (q *Queue[T]) First() int64 {
	first := Never
	if len(q.next) > 0 {
		first = q.next[0].order[0]
	}
	if len(q.heap.items) > 0 {
		first = min(first, q.heap.items[0].order[0])
	}
	return first
}

// Pop removes the first record, of which there must be one.
func (q *Queue[T]) Pop(into *T) (Group, error) {
	if len(q.next) == 0 || len(q.heap.items) > 0 && q.precedes(q.heap.items[0], q.next[0]) {
		item := q.heap.items[0]
		group := item.group
		q.heap.pop()
		*into = item.record
		q.release(item)
		return group, nil
	}
	item := q.next[0]
	*into, q.taken, q.next[0], q.next = item.record, item.key, nil, q.next[1:]
	q.inTree.Keys, q.inTree.Bytes = q.inTree.Keys-1, q.inTree.Bytes-len(item.key)
	q.takenFrom.add(item.group)
	if len(q.next) > 0 {
		return item.group, nil
	}
	q.tree.DropBefore(After(q.taken))
	return item.group, q.backend.blame(q.readNext())
}

func (q *Queue[T]) release(item *queued[T]) {
	*item = (queued[T]{})
	if len(q.idle) < minShrink*4 {
		q.idle = append(q.idle, item)
	}
}

func (q *Queue[T]) readNext() error {
	const most, mostBytes = 64, 256 << 10
	var r Reader
	size := 0
	q.next = nil
	err := q.tree.Scan(nil, func(key, value []byte) bool {
		item := &queued[T]{group: Group(value[0]), key: bytes.Clone(key)}
		r = Reader{Data: key, isOwn: true}
		q.decode(&r, item)
		q.next, size = append(q.next, item), size+len(key)
		return r.Err == nil && len(q.next) < most && size < mostBytes
	})
	if r.Err != nil {
		return unreadable(r.Err)
	}
	return err
}

func (q *Queue[T]) decode(r *Reader, item *queued[T]) {
	for i := range item.order {
		item.order[i] = r.Ordered()
	}
	q.records.Read(r, &item.record)
}

// dropTaken comes before any write, whose records may belong before those that were taken.
func (q *Queue[T]) dropTaken() {
	if q.taken == nil {
		return
	}
	bound := afterAll
	if len(q.next) > 0 {
		bound = lsm.Separator(q.taken, q.next[0].key)
	}
	q.tree.DropBefore(bound)
	for group := range q.takenFrom.all() {
		q.backend.log(group, q.part, opDropBefore, bound, nil)
	}
	q.taken, q.takenFrom = nil, groupSet{}
}

func (q *Queue[T]) flush() error {
	q.dropTaken()
	if len(q.heap.items) == 0 && q.batch.Size() == 0 {
		return nil
	}
	for _, item := range q.heap.items {
		w := &q.encoded
		w.Data = w.Data[:0]
		for _, n := range item.order {
			w.Data = AppendOrdered(w.Data, n)
		}
		q.records.Write(w, &item.record)
		if w.Err != nil {
			return unsavable(w.Err)
		}
		q.serial++
		w.Data = binary.BigEndian.AppendUint64(w.Data, q.serial)
		q.backend.log(item.group, q.part, opPut, w.Data, nil)
		q.store(item.group, w.Data)
		q.release(item)
	}
	q.heap.items, q.average = nil, q.inTree.Bytes/q.inTree.Keys
	if err := q.tree.Write(&q.batch); err != nil {
		return err
	}
	return q.readNext()
}

func (q *Queue[T]) store(group Group, key []byte) {
	q.batch.Put(key, []byte{byte(group)})
	q.inTree.Keys, q.inTree.Bytes = q.inTree.Keys+1, q.inTree.Bytes+len(key)
}

func (q *Queue[T]) cost() int { return int(unsafe.Sizeof(queued[T]{})) + decodedRatio*q.average }

func (q *Queue[T]) size() Size  { return Size{Keys: q.Len(), Bytes: q.inTree.Bytes} }
func (q *Queue[T]) cached() int { return len(q.heap.items)*q.cost() + q.batch.Size() }
func (q *Queue[T]) unlogged() Size {
	return Size{Keys: len(q.heap.items), Bytes: len(q.heap.items) * q.average}
}
func (q *Queue[T]) beginRewrite() { q.rewritten, q.oldSerial = nil, q.serial }

func (q *Queue[T]) tidy() error {
	if q.average == 0 && len(q.heap.items) >= firstWeighing {
		return q.flush()
	}
	return q.evict(4 * minCache)
}

func (q *Queue[T]) evict(room int) error {
	if q.cached() <= room {
		return nil
	}
	return q.flush()
}

func (q *Queue[T]) rewriteSome(credit *int) (done bool, _ error) {
	done = true
	err := q.tree.Scan(q.rewritten, func(key, value []byte) bool {
		switch serial := binary.BigEndian.Uint64(key[len(key)-8:]); {
		case *credit <= 0:
			done, q.rewritten = false, bytes.Clone(key)
		case q.serial-serial < q.serial-q.oldSerial:
			*credit--
		default:
			q.backend.log(Group(value[0]), q.part, opPut, key, nil)
			*credit -= len(key)
		}
		return done
	})
	return done, err
}

// load keeps the key that the log has, unless the record is now saved in another form. Then the log is written anew.
func (q *Queue[T]) load(group Group, key Reader, _ []Reader) error {
	whole, item := key.Data, new(queued[T])
	q.decode(&key, item)
	if key.Err != nil || len(key.Data) != 8 {
		return cmp.Or(key.Err, ErrMalformed)
	}
	if key.Layouts != nil {
		q.Push(group, item.record)
		return nil
	}
	q.store(group, whole)
	q.backend.groups.add(group)
	q.backend.grown += len(whole)
	return nil
}
