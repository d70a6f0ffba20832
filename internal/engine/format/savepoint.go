package format

import (
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/state"
)

// A Savepoint is a job's offsets and state, apart from its tasks and its shuffle. It is stored sealed,
// as a title, these fields in JSON, and then segments of state, each of them behind its length.
type Savepoint struct {
	Taken time.Time `json:"taken"`
	// Job has no earlier versions, and the queues of its shuffles are dropped.
	Job        *Job                  `json:"job"`
	Positions  map[int]flow.Position `json:"positions"`
	Watermarks map[string]int64      `json:"watermarks"`
	State      state.Chains          `json:"-"`
}

const savepointTitle = "savepoint"

// Encode returns the bytes of a file.
func (p *Savepoint) Encode() []byte {
	var w state.Writer
	header, _ := json.Marshal(p) // it always encodes
	w.Text(savepointTitle)
	w.Bytes(header)
	for _, stage := range p.Job.Keyed {
		for _, content := range p.State.Contents(stage.Stage, func(state.Group) bool { return true }) {
			w.Bytes(content)
		}
	}
	return Seal(w.Data)
}

// ErrNoSavepoint is the refusal of any other file.
var ErrNoSavepoint = errors.New("it is not a savepoint, or it was damaged or cut short; use a file that sluice savepoint wrote, copied byte for byte")

// BeginsAsSavepoint reads the first bytes of a file.
func BeginsAsSavepoint(file io.Reader) bool {
	head := make([]byte, len(magic))
	_, err := io.ReadFull(file, head)
	return err == nil && string(head) == magic
}

// DecodeSavepoint checks the whole file.
func DecodeSavepoint(data []byte) (*Savepoint, error) {
	payload, err := Unseal(data)
	if _, newer := errors.AsType[newerFormat](err); newer {
		return nil, err
	}
	r, p := state.Reader{Data: payload}, &Savepoint{State: state.Chains{}}
	if string(r.Bytes()) != savepointTitle || json.Unmarshal(r.Bytes(), p) != nil || p.Job == nil || p.Job.check() != nil {
		return nil, ErrNoSavepoint
	}
	p.Job.Format = versionOf(data)
	var contents [][]byte
	for r.More() {
		contents = append(contents, r.Bytes())
	}
	if r.Err != nil || p.State.Add(contents) != nil {
		return nil, ErrNoSavepoint
	}
	return p, nil
}

// Divide gives each task of a job its first checkpoint, in the savepoint's version. All the state is inline.
func (p *Savepoint) Divide(j *Job) map[string]*Checkpoint {
	tasks, migrations := map[string]*Checkpoint{}, j.StateMigrations(0)
	for _, task := range j.Tasks() {
		tasks[task.Name] = &Checkpoint{Job: j.ID, Saved: time.Now().UnixMilli(), Positions: map[int]flow.Position{}, Watermarks: map[string]int64{}}
	}
	for _, source := range j.Sources {
		for _, split := range j.SplitsOf(source.Stage) {
			if position, found := p.Positions[split]; found {
				tasks[j.TaskOf(split)].Positions[split] = position
			}
		}
	}
	for _, stage := range j.Keyed {
		splits := j.SplitsOf(stage.Stage)
		if j.IsOneTask() {
			splits = []int{0}
		}
		for partition, split := range splits {
			task := tasks[j.TaskOf(split)]
			if watermark, found := p.Watermarks[stage.Stage]; found {
				task.Watermarks[stage.Stage] = watermark
			}
			isOwn := func(group state.Group) bool {
				return !migrations[stage.Stage].Dropped && shuffle.PartitionOf(group, len(splits)) == partition
			}
			for _, content := range p.State.Contents(stage.Stage, isOwn) {
				task.State = append(task.State, state.Segment{Number: int64(len(task.State)) + 1, Size: len(content), Data: content})
			}
		}
	}
	return tasks
}
