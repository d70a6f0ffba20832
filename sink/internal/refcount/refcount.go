// Package refcount lets the writers of a sink share one client, which is closed with the last of them.
package refcount

import "sync"

// A Value is made when it is first needed. Its zero value is ready for use.
type Value[T any] struct {
	mu    sync.Mutex
	users int
	value T
}

// Acquire returns the value and the function that gives it up, which may be called more than once.
func (v *Value[T]) Acquire(open func() (T, error), free func(T)) (value T, release func(), err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.users == 0 {
		if v.value, err = open(); err != nil {
			return value, nil, err
		}
	}
	v.users++
	value = v.value
	return value, sync.OnceFunc(func() {
		v.mu.Lock()
		v.users--
		last := v.users == 0
		v.mu.Unlock()
		if last {
			free(value)
		}
	}), nil
}
