package rolling

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/sluice/sluice/sink"
)

const (
	// HiddenPrefix begins every name that readers must pass over.
	HiddenPrefix  = ".sluice-"
	visiblePrefix = "part-"
	// MarkSuffix ends the name of an empty file that stands for a task's last published log.
	MarkSuffix = ".published"
)

// JobMarker names the empty file which shows that a folder is the one in which a job began.
func JobMarker(job string) string { return HiddenPrefix + "job-" + job }

// IsOfJob says whether a name is that of a log, a draft or a file of any of the job's tasks.
func IsOfJob(name, job string) bool {
	return strings.HasPrefix(name, HiddenPrefix+job+"-") || strings.HasPrefix(name, visiblePrefix+job+"-")
}

// A Series tells the files of one task and sink, whichever owner wrote them, from all others in a folder.
type Series string

// SeriesOf returns a task's series.
func SeriesOf(task sink.Task) Series {
	hash := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(task.Job.Sink), task.Job.Sink, task.Name))
	return Series(fmt.Sprintf("%s-%x-", task.Job.ID, hash[:6]))
}

func (s Series) name(prefix string, id ID, suffix string) string {
	return fmt.Sprintf("%s%s%010d-%010d%s", prefix, s, id.Epoch, id.Sequence, suffix)
}

// Hidden names something that belongs to a log.
func (s Series) Hidden(id ID, suffix string) string { return s.name(HiddenPrefix, id, suffix) }

// Visible names a finished file.
func (s Series) Visible(id ID, suffix string) string { return s.name(visiblePrefix, id, suffix) }

// Parse returns the log that a name stems from, if it is of this series, and whether a file of that name shows that the log was published.
func (s Series) Parse(name string) (id ID, published, ok bool) {
	for _, prefix := range []string{HiddenPrefix, visiblePrefix} {
		if numbers, ours := strings.CutPrefix(name, prefix+string(s)); ours {
			_, err := fmt.Sscanf(numbers, "%d-%d", &id.Epoch, &id.Sequence)
			return id, prefix == visiblePrefix || strings.HasSuffix(name, MarkSuffix), err == nil
		}
	}
	return id, false, false
}
