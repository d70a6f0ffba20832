package pull

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/checkup"
	"github.com/sluice/sluice/internal/clientid"
	"github.com/sluice/sluice/internal/findings"
	"github.com/sluice/sluice/internal/shuffle"
	"github.com/sluice/sluice/rocketmq"
)

var _ checkup.Source = (*topic[string])(nil)

// Examine takes the id of one of the job's workers, so that the guard judges as it would for them.
func (t *topic[T]) Examine(ctx context.Context, r *findings.Report, job checkup.Job) {
	config := t.config
	client, err := rocketmq.NewClient(rocketmq.Config{
		NameServers: config.NameServers, Namespace: config.Namespace, Credentials: config.Credentials, TLS: config.TLS,
		ClientID: clientid.New(clientid.Worker(job.ID)),
	})
	if err != nil {
		r.Add(findings.Fault, findings.Source, err.Error(), "mend the source's settings")
		return
	}
	defer client.Close()
	use := findings.ClusterUse{
		Group:  config.Group,
		Member: &findings.Membership{Unguarded: config.Guard == rocketmq.GuardOff, AnyJob: job.Unread},
		Topics: []findings.TopicUse{{Name: config.Topic, Reads: true, SQL: config.Filter.SQL, Brokers: job.Brokers[job.Stage]}},
	}
	for _, stage := range job.Shuffles {
		use.Topics = append(use.Topics, findings.TopicUse{
			Name: shuffleTopic(config.Group, stage), Reads: true, Sends: true, Queues: shuffle.Partitions, Brokers: job.Brokers[stage],
		})
	}
	findings.Behind(client)(ctx, r, use)
	if c := (&conn{Config: config, client: client}); job.IsNew() && !job.Fresh && c.startGroup() != c.Group {
		c.examineOffsets(ctx, r)
	}
}

// examineOffsets looks for the traces of a run whose store was lost. A cluster that cannot be asked has been reported.
func (c *conn) examineOffsets(ctx context.Context, r *findings.Report) {
	queues, err := c.client.Queues(ctx, c.Topic)
	if err != nil {
		return
	}
	used := make([]bool, len(queues))
	var asking errgroup.Group
	asking.SetLimit(lookups)
	for i, queue := range queues {
		asking.Go(func() error {
			offset, _, err := c.client.GroupOffset(ctx, c.Group, queue)
			used[i] = offset > 0
			return err
		})
	}
	err = asking.Wait()
	for i, queue := range queues {
		if used[i] {
			r.Add(findings.Fault, findings.Group, "the store knows nothing of this job, but group "+c.Group+" has already read "+queue.String()+", so the store may have been lost",
				"point the job at the right store, start from the group's offsets (start: group), or start afresh (--fresh)")
			return
		}
	}
	if err == nil {
		r.Pass(findings.Group, "group "+c.Group+" has read nothing yet, as befits a new job")
	}
}
