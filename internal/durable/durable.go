// Package durable makes changes to files and folders last through a power cut.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// MakeFolder is [os.MkdirAll], and syncs the parent of each folder that it makes.
func MakeFolder(path string, mode fs.FileMode) error {
	path = filepath.Clean(path)
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := MakeFolder(parent, mode); err != nil {
		return err
	}
	if err := os.MkdirAll(path, mode); err != nil {
		return err
	}
	return SyncFolder(parent)
}

// SyncFolder syncs a folder's list of names.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	return syncAs(path, os.O_RDONLY)
}

// SyncFile syncs what has been written to a file.
func SyncFile(path string) error { return syncAs(path, os.O_WRONLY) }

func syncAs(path string, flag int) error {
	f, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
