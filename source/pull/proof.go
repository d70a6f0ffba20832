package pull

import (
	"context"
	"slices"

	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
)

var _ source.Verifier = (*reader[string])(nil)

// A digest is a proof in 64 bits: its store time, and below that one more than how far it lies before the offset.
const (
	distanceBits = 22
	maxDistance  = 1<<distanceBits - 2
	maxStoreTime = 1<<(64-distanceBits) - 1
)

func digestOf(proof rocketmq.Proof, offset int64) uint64 {
	distance := offset - proof.Offset
	if proof.Offset == 0 || distance > maxDistance || proof.Stored < 0 || proof.Stored > maxStoreTime {
		return 0
	}
	return uint64(proof.Stored)<<distanceBits | uint64(distance+1)
}

func proofOf(digest uint64, offset int64) rocketmq.Proof {
	if digest == 0 {
		return rocketmq.Proof{}
	}
	distance := int64(digest&(1<<distanceBits-1)) - 1
	return rocketmq.Proof{Offset: offset - distance, Stored: int64(digest >> distanceBits)}
}

// proofs holds one for each offset of a reader's last batch, since a checkpoint can fall anywhere in it.
type proofs struct {
	start, end      rocketmq.Proof
	offsets, stored []int64
}

func (p *proofs) at(offset int64) rocketmq.Proof {
	proof := p.start
	if before, _ := slices.BinarySearch(p.offsets, offset); before > 0 {
		proof = rocketmq.Proof{Offset: p.offsets[before-1] + 1, Stored: p.stored[before-1]}
	}
	if p.end.Offset > proof.Offset && p.end.Offset <= offset {
		return p.end
	}
	return proof
}

// begin forgets the last batch. The job changes a batch's columns, so note copies them.
func (p *proofs) begin(start rocketmq.Proof) {
	*p = proofs{start: start, offsets: p.offsets[:0], stored: p.stored[:0]}
}

func (p *proofs) note(offsets, stored []int64, end rocketmq.Proof) {
	p.offsets, p.stored, p.end = append(p.offsets, offsets...), append(p.stored, stored...), end
}

func (r *reader[T]) Digest(offset int64) uint64 { return digestOf(r.proofs.at(offset), offset) }

// Verify leaves the test to the consumer, which makes it before the first batch, so that it waits out an outage.
func (r *reader[T]) Verify(ctx context.Context, digest uint64) error {
	r.proofs.begin(proofOf(digest, r.next))
	if digest == 0 || r.atEnd(r.next) {
		return nil
	}
	return r.seek(ctx, r.next)
}

func (r *reader[T]) seek(ctx context.Context, offset int64) error {
	return r.conn.consumer.Seek(ctx, r.queue, rocketmq.AtOffset(offset).After(r.proofs.start))
}
