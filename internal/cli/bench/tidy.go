package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/rocketmq"
)

// belongings are what a run has made, and all that it may remove.
type belongings struct {
	topic  bool
	groups []group
	// messages counts those that the brokers have confirmed.
	messages int64
	// quiet is when the brokers will have done with the last requests of our consumers.
	quiet time.Time
}

type group struct {
	name     string
	consumer Consumer
}

// create lets a request finish, since an abandoned one could land after the removal. Any failure
// but a refusal may have made the thing on some broker.
func create(ctx context.Context, request func(context.Context) error) (made bool, err error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	err = request(context.WithoutCancel(ctx))
	if errors.Is(err, rocketmq.ErrDenied) || errors.Is(err, rocketmq.ErrUnsupported) {
		return false, fmt.Errorf("%w; bench needs the cluster's own name servers, and an account that may create and delete topics and groups", err)
	}
	return !errors.Is(err, rocketmq.ErrInvalid), err
}

func (r *run) makeTopic(ctx context.Context) (err error) {
	r.made.topic, err = create(ctx, func(ctx context.Context) error { return r.client.CreateTopic(ctx, r.Topic, r.Queues) })
	if !r.made.topic || r.Topic == r.name {
		return err
	}
	// A name server that has just started may not have known of a topic with the user's name.
	var doubt error
	r.made.topic, doubt = r.neverUsed(context.WithoutCancel(ctx))
	if doubt != nil {
		return fmt.Errorf("%w; topic %s may have been created, and is left alone because it may not be new", cmp.Or(err, doubt), r.Topic)
	}
	return err
}

func (r *run) neverUsed(ctx context.Context) (_ bool, err error) {
	if r.queues, err = r.client.Queues(ctx, r.Topic); err != nil {
		return false, err
	}
	held, err := r.ranges(ctx)
	for _, h := range held {
		if h.Max > 0 {
			return false, err
		}
	}
	return err == nil, err
}

// checkStillOurs is for a topic with the user's name. Others may have written to it, or a broker that
// was away may have brought one of that name back, and a deletion reaches every broker.
func (r *run) checkStillOurs(ctx context.Context) error {
	queues, err := r.client.Queues(ctx, r.Topic)
	if err != nil {
		return err
	}
	if !slices.Equal(queues, r.queues) {
		return errors.New("its queues have changed")
	}
	held, err := r.ranges(ctx)
	others := -r.made.messages
	for _, h := range held {
		others += h.Max
	}
	if err == nil && others > 0 {
		return fmt.Errorf("it holds more than was confirmed to the benchmark (messages: %d)", others)
	}
	return err
}

// makeGroup gives each step its own, since the long polls of a consumer that has stopped still take messages.
func (r *run) makeGroup(ctx context.Context, step Step) (string, error) {
	name := fmt.Sprintf("%s-%s-%s", r.name, step.Consumer, step.Name)
	made, err := create(ctx, func(ctx context.Context) error { return r.client.CreateGroup(ctx, name) })
	if made {
		r.made.groups = append(r.made.groups, group{name, step.Consumer})
	}
	return name, err
}

// tidy has to outwit the brokers, which create a missing group again when they finish a held pull or
// look over old pops. They skip the pops of a deleted topic, and a message ends a held pull.
func (r *run) tidy(ctx context.Context) error {
	var errs []error
	var doubt error
	if r.made.topic && r.Topic != r.name {
		if err := r.checkStillOurs(ctx); err != nil {
			r.made.topic = false
			doubt = fmt.Errorf("topic %s is left alone because others may be using it: %w; if not, use `mqadmin deleteTopic`", r.qualified(r.Topic), err)
		}
	}
	if r.made.topic {
		if !r.made.quiet.IsZero() {
			r.endHeldPulls(ctx)
		}
		errs = append(errs, r.client.DeleteTopic(ctx, r.Topic))
	} else if wait := time.Until(r.made.quiet); wait > 0 && !r.embedded {
		r.Note(fmt.Sprintf("Waiting %v to remove the groups %s-*, until the brokers are done with them. Ctrl-C twice leaves them behind.", wait.Round(time.Second), r.name))
		_ = backoff.Sleep(ctx, wait) // This context never ends.
	}
	for _, g := range r.made.groups {
		errs = append(errs, r.removeGroup(ctx, g))
	}
	for _, err := range errs {
		if err != nil {
			return errors.Join(doubt, fmt.Errorf("not all was removed: %w; use `mqadmin deleteTopic` and `mqadmin deleteSubGroup` on what is left of: %s", err, r.belongings()))
		}
	}
	return doubt
}

// endHeldPulls is worth one try, and no reason to leave the rest behind.
func (r *run) endHeldPulls(ctx context.Context) {
	if r.send(ctx, newSeries(int64(len(r.queues)), MinSize), pace{attempts: 1}, nil) == nil {
		_ = r.awaitEnds(ctx)
	}
}

func (r *run) removeGroup(ctx context.Context, g group) error {
	err := r.client.DeleteGroup(ctx, g.name)
	if g.consumer != Pull {
		// The broker's setting enableRetryTopicV2 chooses the sign.
		for _, sign := range []string{"_", "+"} {
			if err == nil {
				err = r.client.DeleteTopic(ctx, "%RETRY%"+g.name+sign+r.qualified(r.Topic))
			}
		}
	}
	return err
}

func (r *run) belongings() string {
	var names []string
	if r.made.topic {
		names = append(names, "topic "+r.qualified(r.Topic))
	}
	for _, g := range r.made.groups {
		names = append(names, "group "+r.qualified(g.name))
	}
	return strings.Join(names, ", ")
}

// qualified returns a name as the servers know it.
func (r *run) qualified(name string) string {
	if r.Cluster.Namespace == "" {
		return name
	}
	prefix := r.Cluster.Namespace + "%"
	return prefix + strings.TrimPrefix(name, prefix)
}
