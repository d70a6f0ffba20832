package remoting

// Request codes.
const (
	SendMessage           = 10
	PullMessage           = 11
	QueryConsumerOffset   = 14
	UpdateConsumerOffset  = 15
	CreateTopic           = 17
	GetBrokerConfig       = 26
	GetBrokerRuntime      = 28
	SearchOffset          = 29
	GetMaxOffset          = 30
	GetMinOffset          = 31
	Heartbeat             = 34
	UnregisterClient      = 35
	GetConsumerList       = 38
	LockQueues            = 41
	UnlockQueues          = 42
	GetAllConsumerOffsets = 43
	CheckClientConfig     = 46
	GetRoute              = 105
	GetClusterInfo        = 106
	CreateGroup           = 200
	GetAllGroupConfigs    = 201
	GetConsumerConns      = 203
	DeleteGroup           = 207
	DeleteTopicInBroker   = 215
	DeleteTopicInNameSrv  = 216
	InvokeResetOffset     = 222
	SendMessageV2         = 310
	SendBatchMessage      = 320
	QuerySubscription     = 345
	GetTopicConfig        = 351
	GetGroupConfig        = 352
	LitePullMessage       = 361
	GetReplicationStatus  = 907
	PollingInfo           = 200055
)

// Codes of the requests that a broker sends to a client.
const (
	NotifyConsumersChanged = 40
	ResetClientOffset      = 220
	GetConsumerRunningInfo = 307
)

// Response codes.
const (
	Success                 = 0
	SystemError             = 1
	SystemBusy              = 2
	NotSupported            = 3
	FlushDiskTimeout        = 10
	SlaveNotAvailable       = 11
	FlushSlaveTimeout       = 12
	MessageIllegal          = 13
	NoPermission            = 16
	TopicNotExist           = 17
	PullNotFound            = 19
	PullRetryImmediately    = 20
	PullOffsetMoved         = 21
	QueryNotFound           = 22
	SubscriptionParseFailed = 23
	SubscriptionNotExist    = 24
	SubscriptionNotLatest   = 25
	GroupNotExist           = 26
	InvalidParameter        = 29
	ConsumerNotOnline       = 206
)

// Bits of a pull's sysFlag field.
const (
	PullCommitOffset = 1 << 0
	PullSuspend      = 1 << 1
	PullSubscription = 1 << 2
)

// Bits of a queue's perm in a route.
const (
	PermWrite = 1 << 1
	PermRead  = 1 << 2
)
