package findings

import "context"

// A Door is embedded in the RocketMQ client to lead to its checks, and adds nothing to that type's methods.
type Door struct {
	examine func(context.Context, *Report, ClusterUse)
	survey  func(context.Context, Place) BrokerSurvey
}

// DoorTo takes the functions that [ExamineCluster] and [SurveyBroker] call.
func DoorTo(examine func(context.Context, *Report, ClusterUse), survey func(context.Context, Place) BrokerSurvey) Door {
	return Door{examine, survey}
}

func (d *Door) opened() *Door { return d }

// ExamineCluster checks a cluster through a client, which must not be in any group.
func ExamineCluster(ctx context.Context, r *Report, client interface{ opened() *Door }, use ClusterUse) {
	client.opened().examine(ctx, r, use)
}

// A ClusterUse is what one stage asks of a RocketMQ cluster.
type ClusterUse struct {
	Topics []TopicUse
	// Group is the one in whose name topics are read.
	Group string
	// Member is nil unless the stage joins the group.
	Member *Membership
}

// A TopicUse is what a stage does with one topic.
type TopicUse struct {
	Name  string
	Reads bool
	Sends bool
	SQL   string
	// Queues, if not zero, says that the job creates the topic when it is missing, with so many on each broker.
	Queues int
	// Brokers are those on which the job has queues of the topic, and none until it has run.
	Brokers []string
}

// A Membership is how a stage takes part in its group.
type Membership struct {
	// Pop is set for push and simple sources.
	Pop       bool
	Unguarded bool
	// AnyJob says that the job's id could not be read, so one job's workers in the group are taken for its own.
	AnyJob bool
}
