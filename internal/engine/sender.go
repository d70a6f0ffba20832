package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

// A sender is a shuffle seen as a sink. Its records are a packer's parcels, and its state is the
// packer's. A repeated commit does no harm, since readers drop chunks that they have seen.
type sender struct {
	packer  *shuffle.Packer
	channel shuffle.Channel
	queues  []source.Split
	// sent holds each partition's last checkpoint, so that one broker's outage does not flood the others.
	sent []int64
	// unconfirmed holds each partition's last send, while that waits for its broker.
	unconfirmed []*shuffle.Unconfirmed
}

func (s *sender) Prepare(context.Context, bool) (sink.Prepared, error) {
	return sink.Prepared{State: s.packer.Save(), Settled: true}, nil
}

func (s *sender) Commit(ctx context.Context, output sink.Output) error {
	chunks := make([][][]byte, len(s.queues))
	for _, parcel := range output.Records {
		if len(parcel) == 0 || int(parcel[0]) >= len(chunks) {
			return fmt.Errorf("%w: %w", sink.ErrPermanent, damaged("its outbox holds a chunk for no partition"))
		}
		chunks[parcel[0]] = append(chunks[parcel[0]], parcel[1:])
	}
	var sending sync.WaitGroup
	errs := make([]error, len(s.queues))
	for i := range s.queues {
		if len(chunks[i]) > 0 && s.sent[i] < output.Checkpoint {
			sending.Go(func() {
				errs[i] = s.send(ctx, i, chunks[i])
				if errs[i] == nil {
					s.sent[i] = output.Checkpoint
				}
			})
		}
	}
	sending.Wait()
	for _, err := range errs {
		if errors.Is(err, sink.ErrPermanent) {
			return err
		}
	}
	return cmp.Or(errs...)
}

func (s *sender) send(ctx context.Context, partition int, chunks [][]byte) (err error) {
	if last := s.unconfirmed[partition]; last != nil {
		err = last.Resume(ctx)
	} else {
		err = s.channel.Send(ctx, s.queues[partition], chunks)
	}
	s.unconfirmed[partition], _ = errors.AsType[*shuffle.Unconfirmed](err)
	return err
}

func (*sender) Close() error { return nil }

// openSenders gives the task a port and a packer for each shuffle that it feeds.
func (a *attempt) openSenders(limit int) error {
	job := a.catalog.current()
	for _, s := range a.graph.Shuffles {
		if !a.instance.LeadsTo(s.Stage) {
			continue
		}
		to := &sender{channel: a.channels[s.Stage]}
		for _, split := range job.splitsOf(s.Stage) {
			to.queues = append(to.queues, job.Splits[split].split())
		}
		to.sent, to.unconfirmed = make([]int64, len(to.queues)), make([]*shuffle.Unconfirmed, len(to.queues))
		p := &port{job: a.job, name: s.Stage, key: s.Stage, subject: fmt.Sprintf("the shuffle into %q", s.Stage), writer: to, limit: limit, full: a.early}
		var err error
		if to.packer, err = shuffle.NewPacker(job.ID, job.producerName(a.name), len(to.queues), job.marksIn(a.record, s.Stage), p.keepChunks); err != nil {
			return a.inStore(damaged(err.Error()))
		}
		a.instance.Packers[s.Stage], a.ports = to.packer, append(a.ports, p)
	}
	return nil
}
