package file

import "syscall"

// unmap takes the pages of a read-only mapping out of the resident size. The kernel maps far more than bbolt
// touches, so that would grow with the file.
func unmap(address uintptr, size int64) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, address, uintptr(size), syscall.MADV_DONTNEED) // It is only advice.
}
