package lsm

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
)

// extentSize is the unit in which the file is given out.
const extentSize = 8 << 10

// A Disk is one file in a folder, which any number of trees share. The file is made when it is first needed,
// and its name is removed at once, so a killed process leaves nothing and nobody can take it away.
type Disk struct {
	Folder string

	mu      sync.Mutex
	file    *os.File
	isNamed bool // on a system that cannot remove an open file
	unused  []uint32
	end     uint32
}

// ErrLost is the error of a read. The state can be restored from its checkpoint.
var ErrLost = errors.New("state on disk cannot be read back")

var errChecksum = errors.New("its checksum does not match")

func (d *Disk) lost(cause error) error { return fmt.Errorf("%w from %s: %w", ErrLost, d.Folder, cause) }

func (d *Disk) write(data []byte) ([]uint32, error) {
	extents, err := d.allocate((len(data) + extentSize - 1) / extentSize)
	if err == nil {
		if err = transfer(extents, 0, data, d.file.WriteAt); err != nil {
			d.free(extents)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("state beyond the memory budget cannot be written to %s: %w; make room there, or give the state another path or more memory", d.Folder, err)
	}
	return extents, nil
}

func (d *Disk) read(extents []uint32, from int, into []byte) error {
	if err := transfer(extents, from, into, d.file.ReadAt); err != nil {
		return d.lost(err)
	}
	return nil
}

// transfer makes one call for extents that follow each other.
func transfer(extents []uint32, from int, data []byte, call func([]byte, int64) (int, error)) error {
	for len(data) > 0 {
		first, within := from/extentSize, from%extentSize
		size := extentSize - within
		for i := first + 1; size < len(data) && extents[i] == extents[i-1]+1; i++ {
			size += extentSize
		}
		size = min(size, len(data))
		if _, err := call(data[:size], int64(extents[first])*extentSize+int64(within)); err != nil {
			return err
		}
		data, from = data[size:], from+size
	}
	return nil
}

func (d *Disk) allocate(n int) ([]uint32, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.file == nil {
		if err := os.MkdirAll(d.Folder, 0o755); err != nil {
			return nil, err
		}
		file, err := os.CreateTemp(d.Folder, "spilled-")
		if err != nil {
			return nil, err
		}
		d.file, d.isNamed = file, os.Remove(file.Name()) != nil
	}
	kept := max(len(d.unused)-n, 0)
	extents := append(make([]uint32, 0, n), d.unused[kept:]...)
	for d.unused = d.unused[:kept]; len(extents) < n; d.end++ {
		extents = append(extents, d.end)
	}
	slices.Sort(extents)
	return extents, nil
}

func (d *Disk) free(extents []uint32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unused = append(d.unused, extents...); len(d.unused) == int(d.end) {
		d.unused, d.end = nil, 0
		_ = d.file.Truncate(0) // The room is used again either way.
	}
}

// Close gives the room back.
func (d *Disk) Close() error {
	if d.file == nil {
		return nil
	}
	err := d.file.Close()
	if d.isNamed {
		err = errors.Join(err, os.Remove(d.file.Name()))
	}
	return err
}
