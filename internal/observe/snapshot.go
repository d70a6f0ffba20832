package observe

import "time"

// Seconds is a length of time as JSON and metrics give it.
type Seconds float64

// In converts a duration.
func In(d time.Duration) Seconds { return Seconds(d.Seconds()) }

// A Snapshot is a worker at one instant. Its JSON form is part of /status, and so promised. Whatever
// it says of errors has been through [Redact].
type Snapshot struct {
	Time     time.Time `json:"time"`
	Job      string    `json:"job"`
	Phase    string    `json:"phase"`
	Started  time.Time `json:"started,omitzero"`
	Delivery string    `json:"delivery,omitempty"`
	Store    string    `json:"store,omitempty"`
	Worker   string    `json:"worker,omitempty"`
	Workers  []string  `json:"workers"`
	// Version tells workers whose steps differ apart, and Versions has that of each.
	Version  string            `json:"version,omitempty"`
	Versions map[string]string `json:"versions,omitempty"`
	// Plan is what sluice explain says of a job file.
	Plan string `json:"plan,omitempty"`

	// Live is false when a restart would help, and Ready is false while there are Troubles too.
	Live            bool     `json:"live"`
	Ready           bool     `json:"ready"`
	Troubles        []string `json:"troubles"`
	GuardViolations int64    `json:"guard_violations"`

	Read    int64 `json:"read"`
	Written int64 `json:"written"`
	// BadRecords says what becomes of those that stages count as failed.
	BadRecords string `json:"bad_records"`

	Stages []Stage `json:"stages"`
	Queues []Queue `json:"queues"`
	// Blocked is how long reading has been held up, by the reason.
	Blocked map[string]Seconds `json:"blocked_seconds"`
	// Retries counts failed calls, by what was called.
	Retries    map[string]int64 `json:"retries"`
	Rebalances int64            `json:"rebalances"`
	// Checkpoints is nil for a job that takes none.
	Checkpoints *Checkpoints `json:"checkpoints,omitempty"`
	Errors      []Error      `json:"errors"`
	// Ahead is how far event time, or the time of recent records, is ahead of the clock.
	Ahead Seconds `json:"ahead_seconds,omitempty"`

	// The rest is for the verdict.
	waits               []Wait
	arrived, lost, late int64
	isOnlySlow          bool
}

// The reasons for which reading is held up.
const (
	ForOutput = "output"    // too much waits for a checkpoint to commit it
	ForPause  = "pause"     // of a checkpoint, or of timers
	ForQueues = "alignment" // a slower queue must catch up in event time
)

// A Stage includes its helpers. For a sink, Out counts the records that are committed.
type Stage struct {
	Name   string   `json:"name"`
	Role   string   `json:"role"`
	Inputs []string `json:"inputs"`
	// Kind is that of a sink, and Input and Group say what a source reads.
	Kind    string `json:"kind,omitempty"`
	Input   string `json:"input,omitempty"`
	Group   string `json:"group,omitempty"`
	IsTable bool   `json:"table,omitempty"`
	Keeps   string `json:"keeps,omitempty"`

	In      int64   `json:"in"`
	Out     int64   `json:"out"`
	Late    int64   `json:"late"`
	Failed  int64   `json:"failed"`
	Retries int64   `json:"retries"`
	Busy    Seconds `json:"busy_seconds"`

	Watermark  time.Time `json:"watermark,omitzero"`
	WaitingFor string    `json:"waiting_for,omitempty"`
	// Due is the event time at which its next window closes, and Closes is when that will be if no record comes.
	Due    time.Time `json:"due,omitzero"`
	Closes time.Time `json:"closes,omitzero"`
	// State is nil unless this worker holds some of the stage's.
	State *StateSize `json:"state,omitempty"`

	// The rates are those of the last few seconds, and only a [Status] has them.
	InRate    float64 `json:"in_per_second"`
	OutRate   float64 `json:"out_per_second"`
	BusyShare float64 `json:"busy_share"`
}

// A Queue is one of the job's, whoever reads it.
type Queue struct {
	Stage   string `json:"stage"`
	ID      string `json:"queue_id"`
	Label   string `json:"queue"`
	Owner   string `json:"owner,omitempty"`
	Done    bool   `json:"done,omitempty"`
	Shuffle bool   `json:"shuffle,omitempty"`
	// Progress is nil unless this worker reads the queue.
	*Progress
}

// Progress is how far a queue has been read.
type Progress struct {
	Offset int64 `json:"offset"`
	Lag    int64 `json:"lag"`
	// Behind is the age of the oldest message that may be unread.
	Behind Seconds `json:"lag_seconds"`
}

// Checkpoints sums up those of a worker's tasks.
type Checkpoints struct {
	Count int64   `json:"count"`
	Took  Seconds `json:"total_seconds"`
	// Age is the time since the task that is furthest behind had all its work saved, or began.
	Age        Seconds `json:"age_seconds"`
	Tasks      int64   `json:"tasks"`
	StateBytes int64   `json:"state_bytes"`
	// Recent begins with the newest.
	Recent []Checkpoint `json:"recent"`
}

// A Checkpoint is one that was saved and committed.
type Checkpoint struct {
	Time   time.Time `json:"time"`
	Task   string    `json:"task"`
	Number int64     `json:"number"`
	Bytes  int64     `json:"bytes"`
	// Took includes the pause, the save and the sinks' commit.
	Took   Seconds `json:"seconds"`
	Pause  Seconds `json:"pause_seconds"`
	Commit Seconds `json:"commit_seconds"`
}

// An Error is the latest about its subject or, for records, of one cause.
type Error struct {
	Time    time.Time `json:"time"`
	Subject string    `json:"subject"`
	Count   int64     `json:"count"`
	Text    string    `json:"text"`
}

// lag adds up the sources' queues that this worker reads. A shuffle's lag is in chunks, so only its time counts.
func (s *Snapshot) lag() (messages int64, behind Seconds) {
	for _, q := range s.Queues {
		if q.Progress == nil {
			continue
		}
		behind = max(behind, q.Behind)
		if !q.Shuffle {
			messages += q.Lag
		}
	}
	return messages, behind
}
