package a2aaudit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/google/uuid"
)

// maxListLength bounds a line. A longer list goes on in further lines, so that
// padding a request cannot make its record too large to read.
const maxListLength = 1000

// call gathers what is known of one call until it is written.
//
// The first answer is written at once. a2a-go calls After for each event of a
// stream and has no hook for its end, so the rest is written at a final event,
// at an error, or when the request's context ends.
type call struct {
	owner   *Interceptor
	ctx     context.Context
	callCtx *a2asrv.CallContext
	sends   bool
	streams bool

	mu          sync.Mutex
	event       event
	artifacts   artifactTally
	identified  bool
	responded   bool        // a real answer or refusal has been seen
	changed     bool        // event differs from the last line written
	stopWaiting func() bool // set while the end of ctx is awaited
}

func newCall(ctx context.Context, owner *Interceptor, callCtx *a2asrv.CallContext, request any) *call {
	c := &call{owner: owner, ctx: ctx, callCtx: callCtx, event: event{
		Time:      time.Now().UTC(),
		Provider:  owner.provider,
		ID:        uuid.NewString(),
		Operation: operationName(callCtx.Method()),
	}}
	c.streams = c.event.Operation == "SendStreamingMessage" || c.event.Operation == "SubscribeToTask"
	owner.contain(func() { c.readRequest(request) })
	owner.contain(func() {
		userAgents, _ := callCtx.ServiceParams().Get("User-Agent")
		c.event.UserAgent = probeMark(userAgents)
	})
	return c
}

func (c *call) readRequest(request any) {
	e := &c.event
	switch req := request.(type) {
	case *a2a.GetTaskRequest:
		e.Task = safe(string(req.ID))
	case *a2a.CancelTaskRequest:
		e.Task = safe(string(req.ID))
	case *a2a.SubscribeToTaskRequest:
		e.Task = safe(string(req.ID))
	case *a2a.GetTaskPushConfigRequest:
		e.Task = safe(string(req.TaskID))
	case *a2a.ListTaskPushConfigRequest:
		e.Task = safe(string(req.TaskID))
	case *a2a.DeleteTaskPushConfigRequest:
		e.Task = safe(string(req.TaskID))
	case *a2a.PushConfig:
		e.Task, e.PushURL = safe(string(req.TaskID)), origin(req.URL)
	case *a2a.SendMessageRequest:
		c.sends = true
		if req.Config != nil && req.Config.PushConfig != nil {
			e.PushURL = origin(req.Config.PushConfig.URL)
		}
		if req.Message != nil {
			e.Task = safe(string(req.Message.TaskID))
			e.ReferencedTasks = safeList(req.Message.ReferenceTasks)
			e.Skill = safe(c.owner.settings.skill(req))
		}
	}
}

// update runs f with the call locked. Every method below needs that.
func (c *call) update(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owner.contain(f)
}

// identify reads the user, who is not known until the other interceptors have run.
func (c *call) identify() {
	user := c.callCtx.User
	if c.identified || user == nil || !user.Authenticated {
		return
	}
	c.identified = true
	e, find := &c.event, &c.owner.settings
	e.Principal = safe(user.Name)
	c.owner.contain(func() { e.Tenant = safe(find.tenant(user)) })
	c.owner.contain(func() { e.Credential = safe(find.credential(user)) })
	c.owner.contain(func() { e.Scopes = safeList(find.scopes(user)) })
}

// accepted notes that the message has reached the agent, which goes on with it
// whether or not the caller waits for an answer.
func (c *call) accepted(task a2a.TaskID) {
	if c.responded {
		return
	}
	c.identify()
	c.noteTask(task)
	c.event.Outcome, c.changed = outcomeOK, true
	c.awaitEnd()
}

func (c *call) answered(resp *a2asrv.Response) {
	c.identify()
	first := !c.responded
	switch {
	case resp.Err == nil:
		if first {
			// The answer has the last word: one that is only a message creates no task.
			c.responded, c.changed = true, true
			c.event.Outcome, c.event.CreatedTask = outcomeOK, ""
		}
	case c.ctx.Err() != nil && (errors.Is(resp.Err, context.Canceled) || errors.Is(resp.Err, context.DeadlineExceeded)):
		// The caller hung up, which says nothing of what the agent would have answered.
		if c.event.Outcome == "" {
			c.event.Outcome, c.changed = outcomeUnknown, true
		}
	default:
		if first {
			c.event.Outcome, c.event.CreatedTask = outcomeOf(resp.Err), ""
		}
		c.responded, c.changed = true, true
		c.event.Error = a2a.ErrorReason(resp.Err)
	}
	c.owner.contain(func() { c.readPayload(resp.Payload, resp.Err != nil) })

	streamed, _ := resp.Payload.(a2a.Event)
	goesOn := c.streams && resp.Err == nil && streamed != nil && !a2aevent.IsFinal(streamed)
	if first || !goesOn {
		c.flush()
	}
	if goesOn {
		c.awaitEnd()
	}
}

// readPayload notes a result. Beside an error it is a typed nil, or what another
// interceptor has withheld.
func (c *call) readPayload(payload any, withheld bool) {
	switch result := payload.(type) {
	case *a2a.Task:
		if result != nil {
			c.noteTask(result.ID)
			c.noteState(result.Status.State)
			c.artifacts.addTask(result, withheld)
		}
	case *a2a.TaskStatusUpdateEvent:
		if result != nil {
			c.noteTask(result.TaskID)
			c.noteState(result.Status.State)
		}
	case *a2a.TaskArtifactUpdateEvent:
		if result != nil {
			c.noteTask(result.TaskID)
			c.artifacts.add(artifactKey{task: result.TaskID, withheld: withheld}, result.Artifact, result.Append)
		}
	case *a2a.Message:
		if result != nil {
			c.noteTask(result.TaskID)
		}
	case *a2a.ListTasksResponse:
		c.readList(result, withheld)
	}
}

func (c *call) readList(list *a2a.ListTasksResponse, withheld bool) {
	listed := []string{}
	if list != nil {
		for _, task := range list.Tasks {
			if task != nil {
				listed = append(listed, safe(string(task.ID)))
				c.artifacts.addTask(task, withheld)
			}
		}
	}
	if !withheld {
		c.event.ListedTasks = listed
	}
}

func (c *call) noteTask(id a2a.TaskID) {
	if e := &c.event; c.sends && id != "" && e.Task == "" && e.CreatedTask == "" {
		e.CreatedTask, c.changed = safe(string(id)), true
	}
}

func (c *call) noteState(state a2a.TaskState) {
	if name := stateName(state); name != c.event.TaskState {
		c.event.TaskState, c.changed = name, true
	}
}

func (c *call) awaitEnd() {
	if c.stopWaiting == nil {
		c.owner.setWaiting(c, true)
		c.stopWaiting = context.AfterFunc(c.ctx, func() { c.update(c.flush) })
	}
}

// flush writes what is new since the last line, if anything is.
func (c *call) flush() {
	if c.stopWaiting != nil {
		c.stopWaiting()
		c.stopWaiting = nil
		c.owner.setWaiting(c, false)
	}
	artifacts := c.artifacts.takeChanged()
	if !c.changed && len(artifacts) == 0 {
		return
	}
	c.changed = false
	listed, referenced := c.event.ListedTasks, c.event.ReferencedTasks
	for more := true; more; more = len(listed)+len(referenced)+len(artifacts) > 0 {
		line := c.event
		line.ListedTasks, line.ReferencedTasks, line.Artifacts = take(&listed), take(&referenced), take(&artifacts)
		c.event.Continued = true
		if err := c.owner.out.write(&line); err != nil {
			c.owner.fail(fmt.Errorf("a2aaudit: the record of a %s call is lost: %w", line.Operation, err))
		}
	}
	// A call's inputs are written once, unless it was not yet known that they had any effect.
	if c.event.Outcome != outcomeUnknown {
		c.event.ReferencedTasks, c.event.Skill, c.event.PushURL = nil, "", ""
	}
}

// take removes as much from the front of list as one line may hold.
func take[T any](list *[]T) []T {
	n := min(len(*list), maxListLength)
	front := (*list)[:n]
	*list = (*list)[n:]
	return front
}
