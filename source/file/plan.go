package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/source"
)

// An offset is a file's index above a line's number, where line 0 is the file's start. A split's
// detail is its files' names, quoted, one on each line. The split's id gives the version of both.
const (
	splitID  = "files-1"
	lineBits = 40
)

func offsetOf(index int, line int64) int64 { return int64(index)<<lineBits | line }

func placeOf(offset int64) (index int, line int64) {
	return int(offset >> lineBits), offset & (1<<lineBits - 1)
}

func planOf(label string, names ...string) []source.Split {
	var detail []byte
	for _, name := range names {
		detail = append(strconv.AppendQuote(detail, name), '\n')
	}
	return []source.Split{{ID: splitID, Label: label, Stop: offsetOf(len(names), 0), Detail: string(detail)}}
}

func namesIn(split source.Split) iter.Seq[string] { return strings.Lines(split.Detail) }

func unquote(line string) string {
	name, _ := strconv.Unquote(strings.TrimSuffix(line, "\n")) // the job record has a checksum
	return name
}

type filesConn[T any] struct {
	static
	*fileSource[T]
	job source.Job
}

func (*filesConn[T]) Close() error { return nil }

func (c *filesConn[T]) Plan(context.Context, bool) ([]source.Split, error) {
	names, err := match(c.Path)
	return planOf(c.Path, names...), err
}

func (c *filesConn[T]) Read(_ context.Context, split source.Split, offset int64) (source.Reader[T], error) {
	if split.ID != splitID {
		return nil, errors.New("a later release planned this job; run it with that release")
	}
	r := &filesReader[T]{filesConn: c, next: offset}
	r.part, _ = placeOf(max(offset-1, 0))
	planned := map[string]bool{}
	for line := range namesIn(split) {
		name := unquote(line)
		r.names, planned[name] = append(r.names, name), true
	}
	present, _ := match(c.Path) // what is missing shows when its turn comes
	if added := slices.DeleteFunc(present, func(name string) bool { return planned[name] }); len(added) > 0 {
		c.job.Logger.Warn("files that came after the job's first run are not read; read them with a new job", "files", len(added), "first", added[0])
	}
	r.measure()
	return r, nil
}

// match lists the files that a path names, in order. As in a shell, wildcards pass over hidden files.
func match(path string) ([]string, error) {
	found := []string{path}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name its files, as in %s", path, filepath.Join(path, "*"))
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if err != nil {
		if found, err = filepath.Glob(path); err != nil {
			return nil, fmt.Errorf("the path %s: %w", path, err)
		}
	}
	var names []string
	for _, name := range found {
		if hiddenFrom(path, name) {
			continue
		}
		switch info, err := os.Stat(name); {
		case err != nil:
			return nil, err
		case info.Mode().IsRegular():
			names = append(names, name)
		case !info.IsDir():
			return nil, fmt.Errorf(`%s is a pipe or a device, which cannot be read again; send it to standard input and use the path "-"`, name)
		}
	}
	if len(names) == 0 {
		full, _ := filepath.Abs(path)
		return nil, fmt.Errorf("no file matches %s; check the path, which here means %s", path, full)
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(sortKey(a), sortKey(b)), cmp.Compare(a, b)) })
	return names, nil
}

var digits = regexp.MustCompile(`[0-9]+`)

// sortKey pads the numbers in a name, so that part-2 comes before part-10.
func sortKey(name string) string {
	return digits.ReplaceAllStringFunc(name, func(number string) string { return fmt.Sprintf("%020s", number) })
}

func hiddenFrom(pattern, name string) bool {
	for pattern, name = filepath.Clean(pattern), filepath.Clean(name); name != filepath.Dir(name); pattern, name = filepath.Dir(pattern), filepath.Dir(name) {
		if strings.HasPrefix(filepath.Base(name), ".") && !strings.HasPrefix(filepath.Base(pattern), ".") {
			return true
		}
	}
	return false
}
