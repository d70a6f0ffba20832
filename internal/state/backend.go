package state

import (
	"fmt"

	"github.com/sluice/sluice/internal/state/lsm"
)

// A Host is what backends need from whoever runs them. Its functions are called concurrently.
type Host struct {
	Budget *Budget
	// Retry repeats a write to the disk until it works, or until the job ends.
	Retry func(write func() error) error
	// Logged is told of bytes that wait for the next [Log.Cut].
	Logged func(size int)
	// Thrashing is told of a stage that is far slower for lack of memory.
	Thrashing func(stage string)
}

// A Backend is the state of some key groups of one stage, as a few tables and queues. Each of those has a cache of
// decoded entries, over a tree of encoded ones. It is not safe for concurrent use, and is of no use after an error.
type Backend struct {
	host  Host
	stage string
	parts []part
	trees []*lsm.Tree

	// changes holds what the next cut will take. Logged counts its bytes, of which the host has heard of told.
	changes      [Groups]Writer
	logged, told int
	// groups are those that have had entries.
	groups        groupSet
	marks         [Groups][]byte
	changedMarks  groupSet
	isMarked      bool
	rewrite       rewrite
	replay        *replay
	charged       int // to the budget
	grown, period int // since the budget was last looked at, and how much that may be
}

// A part is a table or a queue.
type part interface {
	size() Size
	// cached estimates the memory of the decoded entries.
	cached() int
	// tidy encodes entries if the cache has outgrown its use, and evict does so until it fits in some room.
	tidy() error
	evict(room int) error

	// unlogged estimates the changes that are only in the cache, which flush logs.
	unlogged() Size
	flush() error
	// beginRewrite and rewriteSome log every entry again. The second takes what it logs from the credit.
	beginRewrite()
	rewriteSome(credit *int) (done bool, _ error)

	// load takes a restored entry, whose value is the first piece with the changes in the others.
	load(group Group, key Reader, pieces []Reader) error
}

// Size is how much state there is.
type Size struct {
	// Keys counts a key once for each pane, and each record in a queue.
	Keys int `json:"keys"`
	// Bytes is what they take when they are encoded.
	Bytes  int `json:"live_bytes"`
	Memory int `json:"memory_bytes"`
	Disk   int `json:"disk_bytes"`
	// Stored is the bytes in the log, which holds earlier values too.
	Stored int `json:"store_bytes"`
}

// Plus adds two sizes.
func (s Size) Plus(other Size) Size {
	return Size{s.Keys + other.Keys, s.Bytes + other.Bytes, s.Memory + other.Memory, s.Disk + other.Disk, s.Stored + other.Stored}
}

// NewBackend returns one with no parts. The order in which they are added is part of the stored format.
func NewBackend(host Host, stage string) *Backend {
	host.Budget.backends.Add(1)
	return &Backend{host: host, stage: stage, period: min(64<<10, host.Budget.limit/256)}
}

// Close gives memory and disk back to the budget.
func (b *Backend) Close() {
	for _, tree := range b.trees {
		tree.Clear()
	}
	b.host.Budget.used.Add(int64(-b.charged))
	b.host.Budget.backends.Add(-1)
}

func (b *Backend) add(p part) (number uint64) {
	b.parts = append(b.parts, p)
	return uint64(len(b.parts) - 1)
}

func (b *Backend) newTree() *lsm.Tree {
	b.trees = append(b.trees, &lsm.Tree{Disk: &b.host.Budget.disk, Retry: b.host.Retry})
	return b.trees[len(b.trees)-1]
}

// Size leaves out what is stored.
func (b *Backend) Size() (size Size) {
	for _, p := range b.parts {
		size = size.Plus(p.size())
	}
	size.Memory, size.Disk = b.charged, b.encoded().Disk
	return size
}

func (b *Backend) encoded() (usage lsm.Usage) {
	for _, tree := range b.trees {
		usage.Add(tree.Usage(), 1)
	}
	return usage
}

func (b *Backend) cached() (size int) {
	for _, p := range b.parts {
		size += p.cached()
	}
	return size
}

// charge tells the budget what the backend holds, and returns by how much that is over its allowance.
func (b *Backend) charge() (excess int) {
	encoded := b.encoded()
	own := b.cached() + encoded.Data + encoded.Indexes + encoded.Filters
	b.host.Budget.used.Add(int64(own - b.charged))
	b.charged = own
	return own - b.host.Budget.allowance(own)
}

// Trim keeps the backend within its memory. Entries may move, so it is called between keys.
func (b *Backend) Trim() error {
	if b.grown <= b.period {
		return nil
	}
	return b.blame(b.trim())
}

func (b *Backend) trim() error {
	defer func() {
		b.host.Logged(b.logged - b.told)
		b.grown, b.told = 0, b.logged
	}()
	for _, p := range b.parts {
		if err := p.tidy(); err != nil {
			return err
		}
	}
	excess := b.charge()
	if excess <= 0 {
		return nil
	}
	// Each use of memory keeps a part of the allowance, or it would be given up in crumbs at great cost.
	allowed := b.charged - excess
	if cached := b.cached(); cached > allowed*3/4 {
		for _, p := range b.parts {
			if err := p.evict(int(float64(allowed/2) * float64(p.cached()) / float64(cached))); err != nil {
				return err
			}
		}
	}
	for b.charge() > 0 && b.encoded().Data > allowed/8 {
		if err := b.fullestTree().Spill(); err != nil {
			return err
		}
	}
	// Filters go last and few at a time, since every new key is sought on the disk in each run that has none.
	for _, tree := range b.trees {
		if usage, excess := b.encoded(), b.charge(); excess > 0 && usage.Filters+usage.Indexes > allowed/2 {
			tree.DropFilters(min(excess, usage.Filters+usage.Indexes-allowed/2) + allowed/32)
		}
	}
	return nil
}

func (b *Backend) fullestTree() *lsm.Tree {
	fullest := b.trees[0]
	for _, tree := range b.trees {
		if tree.Usage().Data > fullest.Usage().Data {
			fullest = tree
		}
	}
	return fullest
}

func (b *Backend) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("stage %q: %w", b.stage, err)
}

func unsavable(cause error) error { return fmt.Errorf("its state cannot be saved: %w", cause) }

func unreadable(cause error) error {
	return fmt.Errorf("its state cannot be read as it was saved: %w", cause)
}

// HasGroup is false for a key group that has had no entries.
func (b *Backend) HasGroup(group Group) bool { return b.groups.has(group) }

// InMemory returns a host that has no budget, and hears of nothing.
func InMemory() Host {
	return Host{Budget: NewBudget(0, ""), Logged: func(int) {}, Thrashing: func(string) {}}
}
