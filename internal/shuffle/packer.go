package shuffle

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/state"
)

// A Packer makes one producer's chunks for one stage. It is not safe for concurrent use.
type Packer struct {
	job, producer string
	// keep puts a parcel in the outbox: a partition's number as one byte, and then a chunk.
	keep       func(parcels ...[]byte)
	partitions []partition
	progress   progress
}

type partition struct {
	sequence  int64
	records   []byte
	announced progress
}

type progress struct {
	known, idle bool
	watermark   int64
}

// NewPacker goes on from what [Packer.Save] returned, or from nothing. Its first flush announces its
// progress to every partition, in case the last announcement was lost with a broker.
func NewPacker(job, producer string, partitions int, saved []byte, keep func(parcels ...[]byte)) (*Packer, error) {
	sequences, err := Sequences(saved, partitions)
	p := &Packer{job: job, producer: producer, keep: keep, partitions: make([]partition, partitions)}
	for i, sequence := range sequences {
		p.partitions[i].sequence = sequence
	}
	return p, err
}

// Save returns the last sequence number of each partition, after a flush.
func (p *Packer) Save() []byte {
	var w state.Writer
	for _, partition := range p.partitions {
		w.Int(partition.sequence)
	}
	return w.Data
}

// Sequences reads what [Packer.Save] returned.
func Sequences(saved []byte, partitions int) ([]int64, error) {
	sequences := make([]int64, partitions)
	r := state.Reader{Data: saved}
	for i := 0; i < partitions && len(saved) > 0; i++ {
		sequences[i] = r.Int()
	}
	if r.Err != nil || r.More() {
		return sequences, errors.New("its shuffle has another number of partitions")
	}
	return sequences, nil
}

// PartitionOf is part of the stored format.
func PartitionOf(group state.Group, partitions int) int { return int(group) % partitions }

// Add copies a record into its key group's next chunk.
func (p *Packer) Add(group state.Group, record []byte) error {
	if len(record) > MaxRecord {
		return fmt.Errorf("the record takes %d bytes, and a shuffle through a topic carries at most %d; drop the fields that the stage does not need", len(record), MaxRecord)
	}
	i := PartitionOf(group, len(p.partitions))
	p.progress.idle = false
	if p.partitions[i].records = append(p.partitions[i].records, record...); len(p.partitions[i].records) >= fullChunk {
		p.seal(i)
	}
	return nil
}

// Advance sets the progress that the next chunks carry.
func (p *Packer) Advance(watermark int64, idle bool) {
	p.progress = progress{known: true, idle: idle, watermark: watermark}
}

// Flush makes a chunk for each partition that has records or news.
func (p *Packer) Flush() {
	for i, partition := range p.partitions {
		if len(partition.records) > 0 || partition.announced != p.progress {
			p.seal(i)
		}
	}
}

func (p *Packer) seal(i int) {
	partition := &p.partitions[i]
	partition.sequence++
	chunk := Chunk{Job: p.job, Producer: p.producer, Sequence: partition.sequence, Watermark: Unheard, Idle: p.progress.idle, Records: partition.records}
	if p.progress.known {
		chunk.Watermark = p.progress.watermark
	}
	partition.records, partition.announced = partition.records[:0], p.progress
	p.keep(chunk.Append([]byte{byte(i)}))
}
