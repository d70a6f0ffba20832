//go:build !linux

package file

func unmap(uintptr, int64) {}
