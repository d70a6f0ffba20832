// Package extent lets the engine look at a source's queues without joining its consumer group.
package extent

import (
	"context"
	"log/slog"
	"time"

	"github.com/sluice/sluice/source"
)

// A Surveyor is a source that can say what its splits hold.
type Surveyor interface {
	// Survey returns those that it could learn of, even with an error.
	Survey(ctx context.Context, query Query) ([]Extent, error)
}

// A Query says what to look at.
type Query struct {
	// Shuffle, if set, names the stage whose shuffle is meant in place of the source's own input.
	Shuffle string
	// At, if set, is a time to find the offsets of.
	At time.Time
	// Complete waits until all that has been stored so far is counted, which a decision needs and a display does not.
	Complete bool
	// Places, by split, are offsets to be verified as a reader would.
	Places map[string]Place
	Log    *slog.Logger
}

// A Place is an offset with the digest of a [source.Verifier], or 0.
type Place struct {
	Offset int64
	Digest uint64
}

// An Extent is a split whose Start and Stop span all that it holds now.
type Extent struct {
	source.Split
	// At is the offset of the first record stored at or after the query's time.
	At int64
	// Shown is the copy of the job's offset that the server has, or -1.
	Shown int64
	// Digest is that of the query's place.
	Digest uint64
}
