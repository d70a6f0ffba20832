package remoting

import (
	"math/bits"
	"sync"
)

const (
	smallestBufferBits = 9
	classesPerDoubling = 4 // so a buffer wastes at most a fifth of itself
	sizeClasses        = (20-smallestBufferBits)*classesPerDoubling + 1
)

// A Pool recycles the buffers that hold bodies of up to 1 MiB. The zero value
// is ready to use.
type Pool struct{ classes [sizeClasses]sync.Pool }

// A Buffer is the memory behind one body.
type Buffer struct {
	bytes []byte
	home  *sync.Pool
}

// Release lets the buffer be overwritten. Call it at most once; without it the
// garbage collector frees the buffer. A nil Buffer is ignored.
func (b *Buffer) Release() {
	if b != nil {
		b.home.Put(b)
	}
}

func (p *Pool) get(n int) *Buffer {
	class, size := sizeClass(n)
	home := &p.classes[class]
	if b, ok := home.Get().(*Buffer); ok {
		return b
	}
	return &Buffer{bytes: make([]byte, size), home: home}
}

func sizeClass(n int) (class, size int) {
	if n <= 1<<smallestBufferBits {
		return 0, 1 << smallestBufferBits
	}
	power := bits.Len(uint(n-1)) - 1
	base := 1 << power
	step := base / classesPerDoubling
	steps := (n - base + step - 1) / step
	return (power-smallestBufferBits)*classesPerDoubling + steps, base + steps*step
}
