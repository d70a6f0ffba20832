package rolling

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"
)

// A Format says how records become a file.
type Format[T any] struct {
	Container
	// Encode appends a record as it is kept in the log.
	Encode func(dst []byte, value T) ([]byte, error)
	// InFolders, if set, takes the names of the folders. It may return a check of each record against its path.
	InFolders func(names []string) (check func(path string, value T) error, _ error)
	// Err is what is wrong with the format's settings.
	Err error
}

// A Container is the part of a format that deals in bytes.
type Container struct {
	Extension string
	// Schema changes whenever old and new records could not share a file.
	Schema string
	Header []byte
	// Convert, if set, makes the file for a folder from its records, and does its own compressing.
	Convert func(to io.Writer, records io.Reader, compression, folder string) error
}

// Rules are the settings that do not depend on the format.
type Rules struct {
	RollAfter   time.Duration
	RollBytes   int64
	Compression string
}

// A Layout says which files a sink writes.
type Layout[T any] struct {
	Rules
	Format  Format[T]
	Folders []Folder[T]

	checkPath func(path string, value T) error
}

// NewLayout fits a format to its folders.
func NewLayout[T any](rules Rules, format Format[T], folders []Folder[T]) Layout[T] {
	l := Layout[T]{Rules: rules, Format: format, Folders: folders}
	if format.InFolders != nil {
		var names []string
		for _, folder := range folders {
			names = append(names, folder.Names...)
		}
		l.checkPath, l.Format.Err = format.InFolders(names)
	}
	return l
}

// Validate checks the settings of a kind of sink.
func (l *Layout[T]) Validate(kind string) error {
	errs := []error{l.Format.Err}
	if l.Format.Encode == nil && l.Format.Err == nil {
		errs = append(errs, fmt.Errorf("the %s sink has no format: make one with the package format", kind))
	}
	for _, folder := range l.Folders {
		errs = append(errs, folder.Err)
		if folder.Append == nil && folder.Err == nil {
			errs = append(errs, fmt.Errorf("the %s sink has an empty folder: make it with format.ByTime or format.ByField", kind))
		}
	}
	if l.RollAfter < 0 {
		errs = append(errs, fmt.Errorf("the %s sink cannot roll after %v: give a time above zero", kind, l.RollAfter))
	}
	if l.RollBytes < 0 {
		errs = append(errs, fmt.Errorf("the %s sink cannot roll at %d bytes: give a size above zero", kind, l.RollBytes))
	}
	if _, known := compressions[l.Compression]; !known && l.Compression != "" {
		errs = append(errs, fmt.Errorf("the %s sink knows no compression %q: use gzip or zstd", kind, l.Compression))
	}
	return errors.Join(errs...)
}

// maxFolderPath leaves room for a prefix and a file's name in the 1,024 bytes of an S3 key.
const maxFolderPath = 512

// Encode appends a record. If there are folders, it begins with its path, after that path's length in two bytes.
func (l *Layout[T]) Encode(dst []byte, value T) ([]byte, error) {
	if len(l.Folders) == 0 {
		return l.Format.Encode(dst, value)
	}
	record := append(dst, 0, 0) //nolint:gocritic // An error leaves dst as it was.
	var err error
	for _, folder := range l.Folders {
		if record, err = folder.Append(record, value); err != nil {
			return dst, err
		}
		record = append(record, '/')
	}
	length := len(record) - len(dst) - 2
	if length > maxFolderPath {
		return dst, fmt.Errorf("the record's folders make a path of %d bytes, and the most is %d: shorten their values", length, maxFolderPath)
	}
	if l.checkPath != nil {
		if err := l.checkPath(string(record[len(dst)+2:]), value); err != nil {
			return dst, err
		}
	}
	binary.LittleEndian.PutUint16(record[len(dst):], uint16(length))
	if record, err = l.Format.Encode(record, value); err != nil {
		return dst, err
	}
	return record, nil
}

func splitRecord(record []byte) (folder, content []byte) {
	end := 2 + int(binary.LittleEndian.Uint16(record))
	return record[2:end], record[end:]
}

// Plan returns what a writer needs to know.
func (l *Layout[T]) Plan() Plan { return Plan{l.Rules, l.Format.Container, len(l.Folders) > 0} }
