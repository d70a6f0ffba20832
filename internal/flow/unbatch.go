package flow

import (
	"errors"
	"time"
)

// errNoRecords is the event time of a message that holds none. It is passed over, and is not bad.
var errNoRecords = errors.New("the message holds no records")

// timeOfMessage gives that of its latest record. A message with a record that has no time is bad as a whole.
func (t Timing[T]) timeOfMessage() func(T) (time.Time, error) {
	if t.Of == nil || t.Unbatch == nil {
		return t.Of
	}
	return func(message T) (latest time.Time, _ error) {
		records, isBatch := t.Unbatch(message)
		if !isBatch {
			return t.Of(message)
		} else if len(records) == 0 {
			return latest, errNoRecords
		}
		for _, record := range records {
			at, err := t.Of(record)
			if err == nil {
				err = checkEventTime(at)
			}
			if err != nil {
				return at, err
			} else if latest.IsZero() || at.After(latest) {
				latest = at
			}
		}
		return latest, nil
	}
}

// open starts the stages after a source.
func (t Timing[T]) open(stream Stream[T], in *Instance) Output[T] {
	if t.Unbatch == nil {
		return stream.open(in)
	}
	return unbatcher[T]{stream.open(in), t}
}

// An unbatcher gives each record of a message its own time, and the watermark from before the message.
type unbatcher[T any] struct {
	Output[T]
	timing Timing[T]
}

func (u unbatcher[T]) Process(batch Batch[T]) error {
	var result Batch[T]
	from := 0 // The messages before this are in the result.
	for row := range batch.Values {
		records, isBatch := u.timing.Unbatch(batch.Values[row])
		if !isBatch {
			continue
		}
		result.AddAll(batch.Slice(from, row))
		from = row + 1
		for i, record := range records {
			meta := batch.Meta[row].Child(i)
			if u.timing.Of != nil {
				at, _ := u.timing.Of(record) // it has had one
				meta.Time = at.UnixMilli()
			}
			result.Add(record, meta)
			if len(result.Values) >= BatchSize {
				if err := result.Send(u.Output); err != nil {
					return err
				}
			}
		}
	}
	if from == 0 {
		return u.Output.Process(batch)
	}
	result.AddAll(batch.Slice(from, len(batch.Values)))
	return result.Send(u.Output)
}
