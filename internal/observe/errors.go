package observe

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/source"
)

// maxCauses keeps the errors of one subject, whose texts may all differ, from pushing out the rest.
const maxCauses = 5

// An errorKind has a cause only for records.
type errorKind struct{ subject, cause string }

// A lastError is the latest of a kind. It is put into words only for a snapshot.
type lastError struct {
	at    time.Time
	count int64
	err   error
}

// NoteFailed counts a bad record, or a failed attempt at a message, for a stage that is measured.
func (m *Monitor) NoteFailed(gauge *Gauge, err error) {
	gauge.Failed.Add(1)
	m.NoteRecords("bad records at "+gauge.Name, 1, err)
}

// NoteRecords keeps an example of each cause for which records are left out.
func (m *Monitor) NoteRecords(subject string, count int64, example error) {
	kind := errorKind{subject, causeOf(example)}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noteKind(kind, count, example)
}

// causeOf leaves out what differs from record to record: its place, what is quoted, and the words that have digits.
func causeOf(err error) string {
	if record, ok := errors.AsType[*source.RecordError](err); ok {
		err = record.Err
	}
	var cause strings.Builder
	text, isQuoted := err.Error(), false
	for word := range strings.FieldsSeq(text[:min(len(text), 300)]) {
		quotes := strings.Count(word, `"`) - strings.Count(word, `\"`)
		if !isQuoted && quotes == 0 && !strings.ContainsAny(word, "0123456789") {
			cause.WriteString(word)
		}
		isQuoted = isQuoted != (quotes%2 == 1)
	}
	return cause.String()
}

func (m *Monitor) noteError(subject string, err error) {
	m.noteKind(errorKind{subject: subject}, 1, err)
}

func (m *Monitor) noteKind(kind errorKind, count int64, err error) {
	last := m.errors[kind]
	if last == nil {
		all := m.kindsByAge()
		if alike := slices.DeleteFunc(slices.Clone(all), func(k errorKind) bool { return k.subject != kind.subject }); len(alike) == maxCauses {
			delete(m.errors, alike[maxCauses-1])
		} else if len(all) == recentItems {
			delete(m.errors, all[recentItems-1])
		}
		last = new(lastError)
		m.errors[kind] = last
	}
	*last = lastError{time.Now(), last.count + count, err}
}

// kindsByAge begins with that of the newest error.
func (m *Monitor) kindsByAge() []errorKind {
	return slices.SortedFunc(maps.Keys(m.errors), func(a, b errorKind) int {
		return cmp.Or(m.errors[b].at.Compare(m.errors[a].at), cmp.Compare(a.subject, b.subject), cmp.Compare(a.cause, b.cause))
	})
}
