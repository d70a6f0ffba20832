package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A savepoint is a job's offsets and state, apart from its tasks and its shuffle. It is stored sealed,
// as a title, these fields in JSON, and then segments of state, each of them behind its length.
type savepoint struct {
	Taken time.Time `json:"taken"`
	// Job has no earlier versions, and the queues of its shuffles are dropped.
	Job        *jobRecord            `json:"job"`
	Positions  map[int]flow.Position `json:"positions"`
	Watermarks map[string]int64      `json:"watermarks"`

	state state.Chains
}

const savepointTitle = "savepoint"

// offsets returns a savepoint without state.
func (s *storedJob) offsets() *savepoint {
	record := *s.jobRecord
	record.Scope, record.Sinks, record.Earlier, record.Splits = "", nil, nil, slices.Clone(s.Splits)
	point := &savepoint{Taken: time.Now().UTC().Truncate(time.Second), Job: &record, Positions: map[int]flow.Position{}, Watermarks: map[string]int64{}}
	for i, split := range s.Splits {
		if s.source(split.Stage) == nil {
			record.Splits[i].Dropped = true
		} else if !split.Dropped {
			point.Positions[i] = s.position(i)
		}
	}
	for n := len(record.Splits); n > 0 && findKeyed(s.Keyed, record.Splits[n-1].Stage) != nil; n-- {
		record.Splits = record.Splits[:n-1]
	}
	return point
}

func (c *custody) capture(ctx context.Context) (point *savepoint, err error) {
	point = c.stored.offsets()
	point.Watermarks, _ = c.stored.watermarks()
	// The end of a bounded input is no end for a job that reads on.
	maps.DeleteFunc(point.Watermarks, func(_ string, watermark int64) bool { return watermark == flow.MaxWatermark })
	point.state, err = c.readState(ctx, c.stored)
	return point, err
}

func (p *savepoint) encode() []byte {
	var w state.Writer
	header, _ := json.Marshal(p) // it always encodes
	w.Text(savepointTitle)
	w.Bytes(header)
	for _, stage := range p.Job.Keyed {
		for _, content := range p.state.Contents(stage.Stage, func(state.Group) bool { return true }) {
			w.Bytes(content)
		}
	}
	return seal(w.Data)
}

// ErrNoSavepoint is the refusal of any other file.
var ErrNoSavepoint = errors.New("it is not a savepoint, or it was damaged or cut short; use a file that sluice savepoint wrote, copied byte for byte")

// BeginsAsSavepoint reads the first bytes of a file.
func BeginsAsSavepoint(file io.Reader) bool {
	head := make([]byte, len(magic))
	_, err := io.ReadFull(file, head)
	return err == nil && string(head) == magic
}

func decodeSavepoint(data []byte) (*savepoint, error) {
	payload, err := unseal(data)
	if _, newer := errors.AsType[newerFormat](err); newer {
		return nil, err
	}
	r, p := state.Reader{Data: payload}, &savepoint{state: state.Chains{}}
	if string(r.Bytes()) != savepointTitle || json.Unmarshal(r.Bytes(), p) != nil || p.Job == nil || p.Job.check() != nil {
		return nil, ErrNoSavepoint
	}
	p.Job.format = versionOf(data)
	var contents [][]byte
	for r.More() {
		contents = append(contents, r.Bytes())
	}
	if r.Err != nil || p.state.Add(contents) != nil {
		return nil, ErrNoSavepoint
	}
	return p, nil
}

// Savepoint returns a stopped job's offsets and state as the bytes of a file.
func Savepoint(ctx context.Context, graph *flow.Graph, config Config) ([]byte, error) {
	j := newJob(graph, config, nil)
	defer j.close()
	if err := j.openExisting(ctx); err != nil {
		return nil, err
	}
	c, err := j.takeSettled(ctx, true)
	if err != nil {
		return nil, err
	}
	defer c.release()
	if c.stored == nil {
		return nil, j.errNoJob()
	}
	point, err := c.capture(ctx)
	if err != nil {
		return nil, err
	}
	return point.encode(), nil
}

// ErrOccupied is the refusal to restore over a job without leave.
var ErrOccupied = errors.New("the checkpoint store already holds this job")

// Restore makes the job go on from a savepoint when it next runs.
func Restore(ctx context.Context, graph *flow.Graph, config Config, data []byte, overwrite bool) error {
	j := newJob(graph, config, nil)
	defer j.close()
	point, err := decodeSavepoint(data)
	if err != nil {
		return fmt.Errorf("the savepoint: %w", err)
	}
	if err := j.openStopped(ctx); err != nil {
		return err
	}
	if objection := point.Job.differences(j.catalog.mine).objection(j.DropState, true); objection != nil {
		return fmt.Errorf("the savepoint holds %w", objection)
	}
	if stored, err := j.look(ctx); errors.Is(err, checkpoint.ErrDamaged) {
		return fmt.Errorf("the job in %s cannot be read, so what it had under way cannot be finished; restore into another store, or delete the job from this one: %w", j.storeLabel(), checkpoint.ErrDamaged)
	} else if err != nil {
		return err
	} else if stored != nil && !overwrite {
		return ErrOccupied
	}
	c, err := j.takeSettled(ctx, false)
	if err != nil {
		return err
	}
	defer c.release()
	if c.stored != nil && !overwrite {
		return ErrOccupied
	}
	return c.replace(ctx, point, true)
}
