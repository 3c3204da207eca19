package model

// The A2A operations, under their 1.0 names.
const (
	SendMessage          = "SendMessage"
	SendStreamingMessage = "SendStreamingMessage"
	GetTask              = "GetTask"
	ListTasks            = "ListTasks"
	CancelTask           = "CancelTask"
	SubscribeToTask      = "SubscribeToTask"
	CreatePushConfig     = "CreateTaskPushNotificationConfig"
	GetPushConfig        = "GetTaskPushNotificationConfig"
	ListPushConfigs      = "ListTaskPushNotificationConfigs"
	DeletePushConfig     = "DeleteTaskPushNotificationConfig"
	GetExtendedAgentCard = "GetExtendedAgentCard"

	// UnknownOperation is that of a call to an agent whose method is not logged or not the protocol's.
	UnknownOperation = "unknown"
)

// Sends reports whether an operation sends a message, which may create a task or continue one.
func Sends(operation string) bool {
	return operation == SendMessage || operation == SendStreamingMessage
}

// NamesTask reports whether an operation's request always names a task.
func NamesTask(operation string) bool {
	switch operation {
	case GetTask, CancelTask, SubscribeToTask, CreatePushConfig, GetPushConfig, ListPushConfigs, DeletePushConfig:
		return true
	}
	return false
}

// IsOperation reports whether a name is one of the protocol's operations.
func IsOperation(name string) bool {
	return Sends(name) || NamesTask(name) || name == ListTasks || name == GetExtendedAgentCard
}

// The states that a task never leaves.
const (
	TaskCompleted = "completed"
	TaskFailed    = "failed"
	TaskRejected  = "rejected"
	TaskCanceled  = "canceled"
)

// Errors that an agent gives only once it has looked at a task. FailedPrecondition is gRPC's name for the other two.
const (
	TaskNotCancelable    = "TASK_NOT_CANCELABLE"
	UnsupportedOperation = "UNSUPPORTED_OPERATION"
	FailedPrecondition   = "FAILED_PRECONDITION"
)

// GatewayDenied is the error of a call that a gateway refused before the agent saw it, so the refusal says
// nothing of the task.
const GatewayDenied = "GATEWAY_DENIED"

// Cancel is a group of cancels, each the first to succeed on its task.
type Cancel struct {
	Touch
	// Finished is the state in which the tasks had already ended, if they had.
	Finished string
	// Racing: only the cancel itself, or a call that may have outlasted it, shows that state.
	Racing bool
	// Stateless: no event shows any state of the tasks.
	Stateless bool
}

// Handover is a group of calls that returned artifacts which break a policy, or cannot be held against it.
type Handover struct {
	Touch
	// Secrets are kinds of secret, and Barred the media types that the policy does not allow.
	Secrets, Barred []string
	// Oversize is the largest size past the limit, or zero.
	Oversize int64
	// Unsized and Untyped: the log lacks what a limit needs.
	Unsized, Untyped bool
}
