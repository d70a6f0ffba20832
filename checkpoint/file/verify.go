package file

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"os"
)

// bbolt trusts its pages: a wrong pointer makes it fault, overflow its stack or report a key as
// absent, and a bad meta page makes it fall back silently to the transaction before. Its own Check
// shares that trust. So this file reads bbolt's format (version 2, in the machine's byte order)
// with bounds checks before bbolt is let in.
const (
	pageHeaderSize   = 16 // id uint64, kind uint16, count uint16, extra pages uint32
	elementSize      = 16
	bucketHeaderSize = 16 // root page uint64, or 0 if the page follows; sequence uint64
	metaSize         = 64

	branchPage = 1
	leafPage   = 2
	metaPage   = 4

	bucketElement = 1
	noFreelist    = math.MaxUint64

	// maxDepth is out of a real tree's reach, as every branch has at least two children.
	maxDepth = 64
)

func uint16At(b []byte, at int) int    { return int(binary.NativeEndian.Uint16(b[at:])) }
func uint32At(b []byte, at int) uint64 { return uint64(binary.NativeEndian.Uint32(b[at:])) }
func uint64At(b []byte, at int) uint64 { return binary.NativeEndian.Uint64(b[at:]) }

type meta struct{ root, freelist, pages, transaction uint64 }

// readMeta returns the newer meta page. Both must be sound: each fits in a disk sector, so no
// crash tears one.
func readMeta(file *os.File, pageSize int) (meta, error) {
	info, err := file.Stat()
	if err != nil {
		return meta{}, err
	}
	pagesPresent := uint64(info.Size() / int64(pageSize))
	if pagesPresent < 2 {
		return meta{}, errors.New("it is cut short")
	}
	var newest meta
	for id := range 2 {
		page := make([]byte, pageHeaderSize+metaSize)
		if _, err := file.ReadAt(page, int64(id*pageSize)); err != nil {
			return meta{}, err
		}
		body, sum := page[pageHeaderSize:], fnv.New64a()
		sum.Write(body[:metaSize-8])
		if uint64At(page, 0) != uint64(id) || uint16At(page, 8) != metaPage || uint64At(body, metaSize-8) != sum.Sum64() {
			return meta{}, fmt.Errorf("meta page %d is corrupt", id)
		}
		m := meta{root: uint64At(body, 16), freelist: uint64At(body, 32), pages: uint64At(body, 40), transaction: uint64At(body, 48)}
		if m.transaction >= newest.transaction {
			newest = m
		}
	}
	if newest.pages > pagesPresent {
		return meta{}, errors.New("it is cut short")
	}
	return newest, nil
}

// verify checks every page in use and every entry, and that the entries are those of the seal.
func verify(file *os.File, pageSize int) error {
	m, err := readMeta(file, pageSize)
	if err != nil {
		return err
	}
	v := verifier{file: file, pageSize: uint64(pageSize), used: make([]bool, m.pages)}
	if _, err := v.walk(m.root, 0); err != nil {
		return err
	}
	switch {
	case v.seal == nil:
		return errors.New("its seal is missing")
	case m.freelist != noFreelist:
		return errors.New("another program has written to it")
	case *v.seal != seal{m.transaction, v.sum}:
		return errors.New("its entries are not the ones last written")
	}
	return nil
}

type verifier struct {
	file     *os.File
	pageSize uint64
	used     []bool
	lastKey  []byte
	seal     *seal
	sum      uint64
}

// An element is a key with either a child page or a value.
type element struct {
	key, value   []byte
	child, flags uint64
}

// walk checks the entries under a page in order, and returns the first key.
func (v *verifier) walk(id uint64, depth int) ([]byte, error) {
	page, err := v.readPage(id)
	if err != nil {
		return nil, err
	}
	kind, elements := parsePage(page)
	if len(elements) == 0 || depth > maxDepth {
		return nil, fmt.Errorf("page %d is empty or corrupt", id)
	}
	for _, e := range elements {
		if kind == leafPage {
			if err := v.checkEntry(e); err != nil {
				return nil, err
			}
			continue
		}
		first, err := v.walk(e.child, depth+1)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(first, e.key) {
			return nil, fmt.Errorf("page %d has a wrong key", id)
		}
	}
	return elements[0].key, nil
}

func (v *verifier) checkEntry(entry element) error {
	if entry.flags != bucketElement || len(entry.value) < bucketHeaderSize || bytes.Compare(entry.key, v.lastKey) <= 0 {
		return errors.New("an entry is malformed or out of order")
	}
	v.lastKey = entry.key

	page := entry.value[bucketHeaderSize:]
	if root := uint64At(entry.value, 0); root != 0 {
		var err error
		if page, err = v.readPage(root); err != nil {
			return err
		}
	} else if len(page) < pageHeaderSize || uint64At(page, 0) != 0 {
		return errors.New("an entry is malformed")
	}
	kind, elements := parsePage(page)
	if kind != leafPage || len(elements) != 1 || elements[0].flags != 0 || string(elements[0].key) != valueKey {
		return errors.New("an entry is malformed")
	}
	body, err := unwrap(entry.key, elements[0].value)
	if err != nil {
		return err
	}
	if string(entry.key) != sealKey {
		v.sum += hashOf(elements[0].value)
		return nil
	}
	found, err := parseSeal(body)
	v.seal = &found
	return err
}

// readPage returns a page with its extra pages. Each may be read once, which rules out cycles.
func (v *verifier) readPage(id uint64) ([]byte, error) {
	pages := uint64(len(v.used))
	if id < 2 || id >= pages {
		return nil, fmt.Errorf("page %d is out of range", id)
	}
	header := make([]byte, pageHeaderSize)
	if _, err := v.file.ReadAt(header, int64(id*v.pageSize)); err != nil {
		return nil, err
	}
	end := id + 1 + uint32At(header, 12)
	if uint64At(header, 0) != id || end > pages {
		return nil, fmt.Errorf("page %d has a corrupt header", id)
	}
	for i := id; i < end; i++ {
		if v.used[i] {
			return nil, fmt.Errorf("page %d is used twice", i)
		}
		v.used[i] = true
	}
	page := make([]byte, (end-id)*v.pageSize)
	_, err := v.file.ReadAt(page, int64(id*v.pageSize))
	return page, err
}

// parsePage returns no elements for anything but a well-formed branch or leaf.
func parsePage(page []byte) (kind int, elements []element) {
	kind, count := uint16At(page, 8), uint16At(page, 10)
	if kind != branchPage && kind != leafPage || pageHeaderSize+count*elementSize > len(page) {
		return kind, nil
	}
	for i := range count {
		rest := page[pageHeaderSize+i*elementSize:]
		var e element
		var start, keySize, valueSize uint64
		if kind == branchPage {
			start, keySize, e.child = uint32At(rest, 0), uint32At(rest, 4), uint64At(rest, 8)
		} else {
			e.flags, start, keySize, valueSize = uint32At(rest, 0), uint32At(rest, 4), uint32At(rest, 8), uint32At(rest, 12)
		}
		if start+keySize+valueSize > uint64(len(rest)) {
			return kind, nil
		}
		e.key, e.value = rest[start:][:keySize], rest[start+keySize:][:valueSize]
		elements = append(elements, e)
	}
	return kind, elements
}
