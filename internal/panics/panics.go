// Package panics turns a panic in user code into an error.
package panics

import (
	"fmt"
	"runtime"
	"strings"
)

// Loop calls do for 0 to n-1, and returns the index and error of the first call that fails or panics.
func Loop(n int, do func(i int) error) (int, error) { return LoopFrom(0, n, do) }

// LoopFrom is [Loop] from an index on.
func LoopFrom(first, n int, do func(i int) error) (i int, err error) {
	defer catch(&err)
	for i = first; i < n; i++ {
		if err := do(i); err != nil {
			return i, err
		}
	}
	return n, nil
}

// Call returns the error or panic of one call.
func Call(do func() error) (err error) {
	defer catch(&err)
	return do()
}

// Caught returns the panic of one call, or nil.
func Caught(do func()) (err error) {
	defer catch(&err)
	do()
	return nil
}

// A Misuse is the value of a panic that blames the program, and not the record at hand.
type Misuse string

func (m Misuse) Error() string { return string(m) }

func catch(err *error) {
	value := recover()
	if misuse, ok := value.(Misuse); ok {
		*err = misuse
	} else if value != nil {
		*err = fmt.Errorf("panic at %s: %v", origin(), value)
	}
}

// origin names the line that panicked. It is called by the deferred function that recovers.
func origin() string {
	var stack [16]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(3, stack[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}
