package rocketmq

import (
	"context"
	"fmt"
)

// A Proof says when the message before an offset was stored. Offsets begin again when a topic is made
// anew, and are given out twice when a replica that was behind takes over, so an offset alone does not
// say what has been read. The zero Proof proves nothing.
type Proof struct {
	Offset int64
	// Stored is in Unix milliseconds. It is 0 if the message had already gone.
	Stored int64
}

// Prove returns the proof of an offset that the queue has. It fails with an [*OffsetError] if an
// earlier proof no longer holds.
func (c *Client) Prove(ctx context.Context, q Queue, offset int64, earlier Proof) (Proof, error) {
	held, err := c.Range(ctx, q)
	if err != nil {
		return Proof{}, err
	}
	if offset > held.Max {
		return Proof{}, &OffsetError{Queue: q, Offset: offset, Range: held}
	}
	proof, _, err := c.prove(ctx, q, held, offset, earlier)
	return proof, err
}

// prove also says whether the queue still has a message before the offset. It tests the earlier proof
// last, so that the new one cannot come from a queue that was replaced in between.
func (c *Client) prove(ctx context.Context, q Queue, held Range, offset int64, earlier Proof) (proof Proof, hasEarlier bool, err error) {
	if proof, err = c.proofAt(ctx, q, held, offset); err != nil {
		return Proof{}, false, err
	}
	again := proof
	if earlier.Offset != offset {
		if again, err = c.proofAt(ctx, q, held, earlier.Offset); err != nil {
			return Proof{}, false, err
		}
	}
	if again.Stored != 0 && again != earlier {
		return Proof{}, false, &OffsetError{Queue: q, Offset: offset, Range: held, Replaced: true}
	}
	if earlier.Offset == offset {
		// A message that has expired still tells its queue from a new one, which would have another there.
		return earlier, proof.Stored != 0, nil
	}
	return proof, proof.Stored != 0, nil
}

func (c *Client) proofAt(ctx context.Context, q Queue, held Range, offset int64) (Proof, error) {
	if offset <= held.Min {
		return Proof{Offset: offset}, nil
	}
	s, err := c.sight(ctx, q, offset-1)
	switch {
	case err != nil:
		return Proof{}, err
	case s.has(offset - 1):
		return Proof{offset, s.storeTime}, nil
	case offset > s.held.Max:
		return Proof{}, fmt.Errorf("%v: the queue has shrunk from %d offsets to %d", q, held.Max, s.held.Max)
	case s.found || s.status == statusRemoving || offset <= s.held.Min:
		return Proof{Offset: offset}, nil
	}
	return Proof{}, nil // The broker cannot read it now, and may do so later.
}
