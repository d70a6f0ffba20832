package engine

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/connector/extent"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// Everything stored is sealed as: magic, a 2-byte version, the payload, and a CRC-32C of all that
// comes before it. Numbers are big-endian. Later versions keep this frame. Version 2 only adds to
// version 1, so one reader serves both.
const (
	magic         = "SLCE"
	formatVersion = 2
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func seal(payload []byte) []byte {
	data := append(make([]byte, 0, len(payload)+len(magic)+6), magic...)
	data = append(binary.BigEndian.AppendUint16(data, formatVersion), payload...)
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func unseal(data []byte) ([]byte, error) {
	end := len(data) - 4
	if end < len(magic)+2 || !bytes.HasPrefix(data, []byte(magic)) || crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return nil, damaged("its checksum does not match")
	}
	if version := versionOf(data); version < 1 || version > formatVersion {
		return nil, fmt.Errorf("%w: %w", checkpoint.ErrDamaged, newerFormat(version))
	}
	return data[len(magic)+2 : end], nil
}

// versionOf takes data that is known to be sealed.
func versionOf(sealed []byte) int { return int(binary.BigEndian.Uint16(sealed[len(magic):])) }

type newerFormat int

func (version newerFormat) Error() string {
	return fmt.Sprintf("it has format version %d and this build reads up to version %d; run the newer Sluice that wrote it", int(version), formatVersion)
}

func damaged(reason string) error {
	return fmt.Errorf("%w: %s; it is left as it is, so restore the store from a backup or run the job again from its start, with a new store and --fresh", checkpoint.ErrDamaged, reason)
}

type stored interface {
	jobRecord | taskRecord
	// check finds what no Sluice would have written. The checksum catches accidents, but not a record that was edited and sealed again.
	check() error
}

func marshal[R stored](record *R) []byte {
	payload, _ := json.Marshal(record) // these types always encode
	return seal(payload)
}

func unmarshal[R stored](data []byte) (*R, error) {
	payload, err := unseal(data)
	if err != nil {
		return nil, err
	}
	record := new(R)
	if err := json.Unmarshal(payload, record); err != nil {
		return nil, damaged(err.Error())
	}
	if err := (*record).check(); err != nil {
		return nil, damaged(err.Error())
	}
	return record, nil
}

// A jobRecord is what every worker of a job must agree on. While any runs, its lists only grow.
type jobRecord struct {
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Shuffle   string         `json:"shuffle"`
	KeyGroups int            `json:"key_groups"`
	Sources   []sourceRecord `json:"sources"`
	Keyed     []keyedRecord  `json:"keyed"`
	Splits    []splitRecord  `json:"splits"`
	// Started is when the job first ran, in Unix milliseconds. It is 0 if it did so under format 1.
	Started int64 `json:"started,omitempty"`
	// Sinks are those that have been set up for the job.
	Sinks []string `json:"sinks"`
	// Retired are the brokers that an operator has given up.
	Retired []string `json:"retired,omitempty"`
	// Scope begins the store's names for the tasks of a job that was reset or restored.
	Scope string `json:"scope,omitempty"`
	// Earlier holds each version that the job was upgraded from.
	Earlier []versionRecord `json:"earlier,omitempty"`

	number int64
	// format is the version in which it was read.
	format int
}

func (r jobRecord) check() error {
	for _, source := range r.Sources {
		if !slices.ContainsFunc(r.Splits, func(s splitRecord) bool { return s.is(source.Stage, s.ID) }) {
			return fmt.Errorf("it has no queue for the source %q", source.Stage)
		}
	}
	for _, split := range r.Splits {
		if !split.Dropped && r.source(split.Stage) == nil && (r.Shuffle != viaTopic || findKeyed(r.Keyed, split.Stage) == nil) {
			return fmt.Errorf("it has a queue for %q, which is no stage that reads one", split.Stage)
		}
	}
	return nil
}

type keyedRecord struct {
	flow.Signature
	// From lists the stages whose tasks feed it through a topic.
	From string `json:"from,omitempty"`
}

type versionRecord struct {
	Keyed []keyedRecord `json:"keyed"`
	// Dropped names the stages whose state the upgrade from it gave up.
	Dropped []string `json:"dropped,omitempty"`
}

type sourceRecord struct {
	Stage   string `json:"stage"`
	Input   string `json:"input"`
	Bounded bool   `json:"bounded"`
	OwnTime bool   `json:"own_time"`
	// Rule is zero for a source that was planned under format 1, or that has none.
	Rule extent.Rule `json:"rule,omitzero"`
}

// A splitRecord is a queue of a source, or of the shuffle into a keyed stage.
type splitRecord struct {
	Stage  string `json:"stage"`
	ID     string `json:"id"`
	Label  string `json:"label"`
	Broker string `json:"broker,omitempty"`
	Start  int64  `json:"start"`
	Stop   int64  `json:"stop"`
	Detail string `json:"detail,omitempty"`
	// When its broker is gone for good, a source's queue is retired and a shuffle's moves to another.
	Retired bool `json:"retired,omitempty"`
	Moves   int  `json:"moves,omitempty"`
	// Dropped says that the job has no more use for it. It stays, so that the others keep their indexes.
	Dropped bool `json:"dropped,omitempty"`
}

// A taskRecord is one checkpoint.
type taskRecord struct {
	Job string `json:"job"`
	// Revision is the number of the job record that the task's owner had.
	Revision int64 `json:"revision"`
	// Version is that of the job whose stages saved the state, and Saved is when, in Unix milliseconds.
	Version int   `json:"version,omitempty"`
	Saved   int64 `json:"saved"`
	// Positions are by index in the job's splits.
	Positions  map[int]flow.Position `json:"positions"`
	Watermarks map[string]int64      `json:"watermarks,omitempty"`
	State      []state.Segment       `json:"state,omitempty"`
	Sinks      map[string]sinkRecord `json:"sinks,omitempty"`
	// Amends, if not zero, is the checkpoint whose output this one holds, with some of it refused.
	Amends int64 `json:"amends,omitempty"`
}

func (r taskRecord) check() error {
	if r.Version < 0 {
		return fmt.Errorf("it is of version %d of the job", r.Version)
	}
	return nil
}

// A sinkRecord is a sink's part of a checkpoint. A large outbox is in a blob.
type sinkRecord struct {
	// Settled says that no output is unfinished, so the sink may be removed.
	Settled bool   `json:"settled,omitempty"`
	State   []byte `json:"state,omitempty"`
	Outbox  []byte `json:"outbox,omitempty"`
	Blob    string `json:"blob,omitempty"`
	// Refused names the blobs that list records of the outbox which are due as dead letters.
	Refused []string `json:"refused,omitempty"`
}

// sinkKey files a sink in the records. A stage that becomes another kind of sink is another sink.
func sinkKey(stage *flow.Sink) string { return fmt.Sprintf("%s (%s)", stage.Name, stage.Info.Kind) }

func (r *taskRecord) blobs() []string {
	var names []string
	for _, segment := range r.State {
		if segment.Blob != "" {
			names = append(names, segment.Blob)
		}
	}
	for _, output := range r.Sinks {
		if output.Blob != "" {
			names = append(names, output.Blob)
		}
		names = append(names, output.Refused...)
	}
	return names
}
