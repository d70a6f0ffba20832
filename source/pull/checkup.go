package pull

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/mq/clientid"
	"github.com/sluice/sluice/internal/observe/checkup"
	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/rocketmq"
)

var (
	_ checkup.Source   = (*topic[string])(nil)
	_ shuffle.Examiner = (*topic[string])(nil)
)

func (t *topic[T]) Examine(ctx context.Context, r *findings.Report, job checkup.Job) {
	t.ExamineCarrying(ctx, r, job, 0)
}

// ExamineCarrying takes the id of one of the job's workers, so that the guard judges as it would for them.
func (t *topic[T]) ExamineCarrying(ctx context.Context, r *findings.Report, job checkup.Job, partitions int) {
	config := t.config
	settings := config.clientConfig(nil)
	settings.ClientID = clientid.New(clientid.Worker(job.ID))
	client, err := rocketmq.NewClient(settings)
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
			Name: shuffleTopic(config.Group, stage), Reads: true, Sends: true, Queues: shuffle.QueuesFor(partitions), Brokers: job.Brokers[stage],
		})
	}
	findings.ExamineCluster(ctx, r, client, use)
	c := &conn{Config: config, client: client}
	for _, stage := range job.Shuffles {
		if partitions > 0 && !r.HasFault() {
			c.examineWidth(ctx, r, shuffleTopic(config.Group, stage), partitions)
		}
	}
	if !job.IsNew() {
		return
	}
	if !job.Fresh && c.startGroup() != c.Group {
		c.examineUnused(ctx, r)
	}
	if c.Start.fromGroup {
		c.examineTakeover(ctx, r)
	}
}

// examineWidth only warns, since the right to change a topic cannot be tried on one that exists. It leaves
// a topic that cannot be looked up to the checks of the cluster.
func (c *conn) examineWidth(ctx context.Context, r *findings.Report, topic string, partitions int) {
	if queues, err := c.usableQueues(ctx, topic, noneInUse); err == nil && len(queues) < partitions {
		r.Add(findings.Warning, findings.Topic, fmt.Sprintf("topic %s has %d queues, so the job must add some for its %d partitions", topic, len(queues), partitions),
			"unless its account may do that, run `"+c.updateCommand("", topic, partitions)+"`")
	}
}

// examineUnused looks for the traces of a run whose store was lost.
func (c *conn) examineUnused(ctx context.Context, r *findings.Report) {
	if read, known := c.queuesRead(ctx, r, c.Group, 1); read > 0 {
		r.Add(findings.Fault, findings.Group, "the store knows nothing of this job, but group "+c.Group+" has already read from topic "+c.Topic+", so the store may have been lost",
			"point the job at the right store, start from the group's offsets (start: group), or start afresh (--fresh)")
	} else if known {
		r.Pass(findings.Group, "group "+c.Group+" has read nothing yet, like the job")
	}
}

func (c *conn) examineTakeover(ctx context.Context, r *findings.Report) {
	group := c.startGroup()
	if read, known := c.queuesRead(ctx, r, group, 0); read > 0 {
		r.Pass(findings.Group, fmt.Sprintf("the job takes over from group %s, which has an offset in %d of the queues", group, read))
	} else if known {
		level := findings.Warning
		if c.needsOffsets() {
			level = findings.Fault
		}
		r.Add(level, findings.Group, "the job is to take over from group "+group+", which has read nothing from topic "+c.Topic, "check that group's name, or choose another start")
	}
	if c.LeaveRetries || r.HasFault() {
		return
	}
	if count, err := c.client.RetryBacklog(ctx, group); err != nil {
		r.Add(findings.Fault, findings.Group, fmt.Sprintf("the retries of group %s cannot be counted: %v", group, err), "mend that, or "+leaveRetries)
	} else if count > 0 {
		r.Add(findings.Fault, findings.Group, fmt.Sprintf("group %s has %d messages waiting for a retry, which a pull job does not read", group, count),
			"let its old consumer finish them, or "+leaveRetries)
	}
}

// queuesRead counts those in which a group has at least some offset. It reports a failure that no earlier fault explains.
func (c *conn) queuesRead(ctx context.Context, r *findings.Report, group string, least int64) (_ int64, known bool) {
	var read atomic.Int64
	var asking errgroup.Group
	asking.SetLimit(lookups)
	queues, err := c.client.Queues(ctx, c.Topic)
	for _, queue := range queues {
		asking.Go(func() error {
			offset, found, err := c.client.GroupOffset(ctx, group, queue)
			if found && offset >= least {
				read.Add(1)
			}
			return err
		})
	}
	if err = cmp.Or(err, asking.Wait()); err != nil && !r.HasFault() {
		r.Add(findings.Fault, findings.Group, fmt.Sprintf("the offsets of group %s cannot be read: %v", group, err), "see that the group exists, and that the account has Sub and Get on it")
	}
	return read.Load(), err == nil
}
