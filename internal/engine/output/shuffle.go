package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

// A Shuffle says where one task's records for a keyed stage go.
type Shuffle struct {
	Job, Producer, Stage string
	Channel              shuffle.Channel
	Queues               []source.Split
	Gauge                *observe.Gauge
	// Held is as in [sink.Task].
	Held func(context.Context) error
}

// OpenShuffle returns a driver whose outbox the packer fills. Chunks are never sent at once, since a checkpoint must fix them first.
func OpenShuffle(to Shuffle, monitor *observe.Monitor, outbox *Buffer, saved []byte) (*Driver, *shuffle.Packer, error) {
	n := len(to.Queues)
	packer, err := shuffle.NewPacker(to.Job, to.Producer, n, saved, func(entries ...[]byte) { outbox.add(entries, nil) })
	if err != nil {
		return nil, nil, format.Damaged(err.Error())
	}
	writer := &shuffleWriter{Shuffle: to, packer: packer, sent: make([]int64, n), unconfirmed: make([]*shuffle.Unconfirmed, n)}
	subject := fmt.Sprintf("the shuffle into %q", to.Stage)
	return &Driver{Stage: to.Stage, Writer: writer, Outbox: outbox, subject: subject, monitor: monitor, gauge: to.Gauge, held: to.Held}, packer, nil
}

// A shuffleWriter is a shuffle seen as a sink. Its records are a packer's entries, and its state is the
// packer's. A repeated commit does no harm, since readers drop chunks that they have seen.
type shuffleWriter struct {
	Shuffle
	packer *shuffle.Packer
	// sent holds each partition's last checkpoint, so that one broker's outage does not flood the others.
	sent []int64
	// unconfirmed holds each partition's last send, while that waits for its broker.
	unconfirmed []*shuffle.Unconfirmed
}

func (s *shuffleWriter) Prepare(context.Context, bool) (sink.Prepared, error) {
	return sink.Prepared{State: s.packer.Save(), Settled: true}, nil
}

func (s *shuffleWriter) Commit(ctx context.Context, output sink.Output) error {
	chunks := make([][][]byte, len(s.Queues))
	for _, entry := range output.Records {
		if len(entry) == 0 || int(entry[0]) >= len(chunks) {
			return fmt.Errorf("%w: %w", sink.ErrPermanent, format.Damaged("its outbox holds a chunk for no partition"))
		}
		chunks[entry[0]] = append(chunks[entry[0]], entry[1:])
	}
	var sending sync.WaitGroup
	errs := make([]error, len(s.Queues))
	for i := range s.Queues {
		if len(chunks[i]) > 0 && s.sent[i] < output.Checkpoint {
			sending.Go(func() { errs[i] = s.send(ctx, i, chunks[i], output.Checkpoint) })
		}
	}
	sending.Wait()
	if i := slices.IndexFunc(errs, IsPermanent); i >= 0 {
		return errs[i]
	}
	return cmp.Or(errs...)
}

func (s *shuffleWriter) send(ctx context.Context, partition int, chunks [][]byte, checkpoint int64) (err error) {
	if last := s.unconfirmed[partition]; last != nil {
		err = last.Resume(ctx)
	} else {
		err = s.Channel.Send(ctx, s.Queues[partition], chunks)
	}
	s.unconfirmed[partition], _ = errors.AsType[*shuffle.Unconfirmed](err)
	if err == nil {
		s.sent[partition] = checkpoint
	}
	return err
}

func (*shuffleWriter) Close() error { return nil }
