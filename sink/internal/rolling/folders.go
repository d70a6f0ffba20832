package rolling

import (
	"net/url"
	"strings"
)

// NoValue is the value of a folder that Hive, Spark and Arrow read as null.
const NoValue = "__HIVE_DEFAULT_PARTITION__"

// A Folder is one or more levels of a record's path.
type Folder[T any] struct {
	Append func(dst []byte, value T) ([]byte, error)
	// Names are those of its levels that have the form name=value.
	Names []string
	Err   error
}

// FolderValue finds the level name=value in a path. The value is empty for null.
func FolderValue(path, name string) (value string, found bool) {
	for level := range strings.SplitSeq(path, "/") {
		if label, escaped, ok := strings.Cut(level, "="); ok && label == name {
			if escaped != NoValue {
				value, _ = url.PathUnescape(escaped) // A folder has escaped it itself.
			}
			return value, true
		}
	}
	return "", false
}
