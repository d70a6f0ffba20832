// Package sourcetest holds the conformance suite of sources. It calls a source as a job would, stops at
// every kind of offset, and checks that reading on from there gives exactly the rest.
package sourcetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/source"
)

// A Record is what the suite has a source read.
type Record struct {
	Number int `json:"number"`
}

// A Target is a source under test.
type Target struct {
	Source source.Source[Record]
	// Append adds records to the input. It is needed only if the source is not bounded.
	Append func(records []Record)
}

const (
	records = 300
	// patience only turns a hang into a failure.
	patience = time.Minute
)

// Run tests a source. NewTarget returns one whose input holds the records and nothing else, in any number of splits.
func Run(t *testing.T, newTarget func(t *testing.T, records []Record) Target) {
	run := func(name string, n int, check func(*suite) error) {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			if err := test(ctx, newTarget(t, numbered(0, n)), check); err != nil {
				t.Fatal(err)
			}
		})
	}
	run("gives every record", records, (*suite).givesEveryRecord)
	run("goes on after a restart", records, (*suite).goesOn)
	run("ends or waits after the last record", 1, (*suite).endsOrWaits)
}

func numbered(from, to int) (all []Record) {
	for n := from; n < to; n++ {
		all = append(all, Record{n})
	}
	return all
}

type suite struct {
	Target
	ctx  context.Context
	info source.Info
	// receiver is set for one of Sluice's own sources that acknowledges each message.
	receiver acked.Receiver[Record]
	splits   []source.Split
}

func test(ctx context.Context, target Target, check func(*suite) error) (err error) {
	s := &suite{Target: target, ctx: ctx}
	if s.info, err = s.Source.Describe(); err != nil || s.info.Input == "" {
		return fmt.Errorf("the description must name the input: %+v, %w", s.info, err)
	}
	if !s.info.Bounded && s.Append == nil {
		return errors.New("the source is not bounded, so the target needs Append")
	}
	if from, ok := s.Source.(acked.Source[Record]); ok {
		s.receiver = from.Receiver
	} else if err := s.plan(); err != nil {
		return err
	}
	return check(s)
}

// withConn opens the source anew, as each run of a job does.
func (s *suite) withConn(jobID string, use func(source.Conn[Record]) error) error {
	conn, err := s.Source.Open(s.ctx, source.Job{ID: jobID, Logger: slog.New(slog.DiscardHandler), Store: "sourcetest"})
	if err != nil {
		return fmt.Errorf("opening: %w", err)
	}
	return errors.Join(use(conn), conn.Err(), conn.Close())
}

func (s *suite) plan() error {
	err := s.withConn("", func(conn source.Conn[Record]) (err error) {
		s.splits, err = conn.Plan(s.ctx, false)
		return err
	})
	ids := map[string]bool{}
	for _, split := range s.splits {
		if split.ID == "" || split.Label == "" || ids[split.ID] {
			return fmt.Errorf("the split %+v needs a label, and an id of its own", split)
		}
		ids[split.ID] = true
	}
	if err != nil || s.info.Bounded {
		return err
	}
	return s.withConn(jobID, func(conn source.Conn[Record]) error {
		found, err := conn.Discover(s.ctx, func(id string) bool { return ids[id] })
		if len(found) > 0 {
			return fmt.Errorf("nothing has changed since the plan, but Discover returns %+v", found)
		}
		return err
	})
}

const jobID = "sourcetest"

func wantNumbers(got []Record, from, to int) error {
	slices.SortFunc(got, func(a, b Record) int { return cmp.Compare(a.Number, b.Number) })
	if !slices.Equal(got, numbered(from, to)) {
		return fmt.Errorf("got %d records, want %d to %d once each: %.300s", len(got), from, to-1, fmt.Sprint(got))
	}
	return nil
}

func (s *suite) givesEveryRecord() error {
	if s.receiver != nil {
		return s.receiveAll(records, 0)
	}
	var got []Record
	for _, split := range s.splits {
		read, err := s.readRest(split, position{offset: split.Start})
		if err != nil {
			return err
		}
		got = append(got, read.records...)
	}
	return wantNumbers(got, 0, records)
}

// goesOn starts from offsets inside batches too, since a job feeds a batch through a slow stage in parts.
func (s *suite) goesOn() error {
	if s.receiver != nil {
		return s.receiveAll(records, 3)
	}
	for _, split := range s.splits {
		whole, err := s.readRest(split, position{offset: split.Start})
		if err != nil {
			return err
		}
		n := len(whole.records)
		for _, i := range slices.Compact([]int{min(1, n), max(n/2, min(1, n)), n}) {
			until := whole.positions[n].offset // which spares the wait for Drained
			if i == n {
				until = math.MaxInt64
			}
			rest, err := s.readUntil(split, whole.positions[i], until)
			if err == nil && !slices.Equal(rest.records, whole.records[i:]) {
				err = fmt.Errorf("got %d records, want the last %d of %d", len(rest.records), n-i, n)
			}
			if err != nil {
				return fmt.Errorf("%s, from offset %d: %w", split.Label, whole.positions[i].offset, err)
			}
		}
	}
	return nil
}

func (s *suite) endsOrWaits() error {
	if s.receiver != nil {
		s.Append(numbered(1, 5))
		return s.receiveAll(5, 0)
	}
	ends := make([]position, len(s.splits))
	for i, split := range s.splits {
		read, err := s.readRest(split, position{offset: split.Start})
		if err != nil {
			return err
		}
		ends[i] = read.positions[len(read.records)]
	}
	if s.info.Bounded {
		return nil
	}
	if err := s.stopsWhileWaiting(s.splits[0], ends[0]); err != nil {
		return err
	}
	s.Append(numbered(1, 5))
	var got []Record
	for len(got) < 4 { // A server may take a moment to show them.
		for i, split := range s.splits {
			read, err := s.readRest(split, ends[i])
			if err != nil {
				return fmt.Errorf("after %d of the appended records: %w", len(got), err)
			}
			got, ends[i] = append(got, read.records...), read.positions[len(read.records)]
		}
	}
	return wantNumbers(got, 1, 5)
}
