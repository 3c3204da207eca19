package a2atest

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
)

// Operation is one way to touch an existing task.
type Operation struct {
	// Name is the operation's name in A2A 1.0.
	Name string
	Call func(context.Context, *a2aclient.Client, a2a.TaskID) error
}

// CallbackOrigin is the scheme and host of the callback that TaskOperations registers.
const CallbackOrigin = "https://hooks.acme.example"

const callbackID = "callback-1"

// TaskOperations lists every operation that names a task, in an order in which
// all succeed on one that was left open. The last cancels it.
var TaskOperations = []Operation{
	{"GetTask", func(ctx context.Context, c *a2aclient.Client, id a2a.TaskID) error {
		return failure(c.GetTask(ctx, &a2a.GetTaskRequest{ID: id}))
	}},
	{"SubscribeToTask", func(ctx context.Context, c *a2aclient.Client, id a2a.TaskID) error {
		return failure(Drain(c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id})))
	}},
	{"SendMessage", func(ctx context.Context, c *a2aclient.Client, id a2a.TaskID) error {
		return failure(c.SendMessage(ctx, followUp(id)))
	}},
	{"SendStreamingMessage", func(ctx context.Context, c *a2aclient.Client, id a2a.TaskID) error {
		return failure(Drain(c.SendStreamingMessage(ctx, followUp(id))))
	}},
	{"CreateTaskPushNotificationConfig", func(ctx context.Context, c *a2aclient.Client, id a2a.TaskID) error {
		return failure(c.CreateTaskPushConfig(ctx, &a2a.PushConfig{TaskID: id, ID: callbackID, URL: CallbackOrigin + "/a2a"}))
	}},
	{"GetTaskPushNotificationConfig", func(ctx context.Context, c *a2aclient.Client, id a2a.TaskID) error {
		return failure(c.GetTaskPushConfig(ctx, &a2a.GetTaskPushConfigRequest{TaskID: id, ID: callbackID}))
	}},
	{"ListTaskPushNotificationConfigs", func(ctx context.Context, c *a2aclient.Client, id a2a.TaskID) error {
		return failure(c.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: id}))
	}},
	{"DeleteTaskPushNotificationConfig", func(ctx context.Context, c *a2aclient.Client, id a2a.TaskID) error {
		return c.DeleteTaskPushConfig(ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: id, ID: callbackID})
	}},
	{"CancelTask", func(ctx context.Context, c *a2aclient.Client, id a2a.TaskID) error {
		return failure(c.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id}))
	}},
}

func followUp(id a2a.TaskID) *a2a.SendMessageRequest {
	req := Message(LeaveOpen)
	req.Message.TaskID = id
	return req
}

func failure[T any](_ T, err error) error { return err }
