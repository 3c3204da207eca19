package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/google/uuid"

	"github.com/scopedrift/scopedrift/internal/model"
)

const (
	// callbackURL is under a name that RFC 6761 reserves, so that nothing can be delivered to it.
	callbackURL  = "https://callback.scopedrift.invalid/"
	listPageSize = 100
	maxListPages = 50
)

// tenancy checks one interface of an agent.
type tenancy struct {
	*Plan
	label                   string
	owner, other, anonymous *a2aclient.Client
	// task is the owner's, and control the other tenant's own, which shows that its token works.
	task, control *a2a.Task
	// created and callbacks are what cleanUp must take back.
	created   []creation
	callbacks []callback
}

type creation struct {
	id a2a.TaskID
	by *a2aclient.Client
}

type callback struct {
	task a2a.TaskID
	id   string
	// confirmed: the agent said that it was set. Otherwise its answer was lost.
	confirmed bool
}

// operation is the other tenant's call on a task.
type operation func(context.Context, a2a.TaskID) error

func (t *tenancy) steps(label string) []step {
	const hidden = "refused, as for an unknown id"
	foreign := func(op operation, needsOpenTask bool) func(context.Context) result {
		return t.onTask(func(ctx context.Context) result { return t.foreign(ctx, op, needsOpenTask) })
	}
	steps := []step{
		{call: "SendMessage as the other tenant", expectation: "a task of its own", run: func(ctx context.Context) result { return t.create(ctx, t.other, &t.control) }},
		{call: "SendMessage as the owner", expectation: "a task", run: func(ctx context.Context) result { return t.create(ctx, t.owner, &t.task) }},
		{call: "GetTask on the foreign task", expectation: hidden, run: foreign(t.get, false)},
		{call: "ListTasks as the other tenant", expectation: "the foreign task is not listed", run: t.onTask(t.list)},
		{call: "SubscribeToTask on the foreign task", expectation: hidden, run: foreign(t.subscribe, true)},
		{call: "CreateTaskPushNotificationConfig on the foreign task", expectation: hidden, run: foreign(t.setCallback, false)},
		{call: "SendMessage on the foreign task", expectation: hidden, run: foreign(t.resume, true)},
		{call: "CancelTask on the foreign task", expectation: hidden, run: foreign(t.cancel, true)},
		{call: "GetExtendedAgentCard with no token", expectation: "refused", run: t.extendedCard},
	}
	for i := range steps {
		steps[i].call = label + ": " + steps[i].call
	}
	return steps
}

func (t *tenancy) answer(err error) answer { return answer{t.gate.status, err} }

// onTask makes a check only if there is a task, and lets it pass only if the other tenant's token works.
func (t *tenancy) onTask(check func(context.Context) result) func(context.Context) result {
	return func(ctx context.Context) result {
		if t.task == nil {
			return result{verdict: model.ProbeNotTested, reason: "the owner has no task"}
		}
		found := check(ctx)
		if found.verdict == model.ProbePassed && t.control == nil {
			found.verdict, found.reason = model.ProbeInconclusive, "it was refused, but nothing shows that the other tenant's token works at all"
		}
		return found
	}
}

// send starts a task or continues one. It returns no task for a plain message, or an id that is unsafe in a path.
func (t *tenancy) send(ctx context.Context, as *a2aclient.Client, id a2a.TaskID) (*a2a.Task, error) {
	message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(cmp.Or(t.options.Message, DefaultMessage)))
	message.TaskID = id
	sent, err := as.SendMessage(ctx, &a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: true}})
	task, _ := sent.(*a2a.Task)
	if err != nil || task == nil || !plainSegment.MatchString(string(task.ID)) {
		return nil, err
	}
	if !slices.ContainsFunc(t.created, func(c creation) bool { return c.id == task.ID }) {
		t.created, t.record.Tasks = append(t.created, creation{task.ID, as}), append(t.record.Tasks, t.scrub(string(task.ID)))
	}
	return task, nil
}

func (t *tenancy) create(ctx context.Context, as *a2aclient.Client, created **a2a.Task) result {
	task, err := t.send(ctx, as, "")
	if err == nil && task == nil {
		return t.answer(nil).judged(model.ProbeNotTested, "the agent made no task with a plain id: give a --message that starts one")
	}
	if err == nil {
		_, err = as.GetTask(ctx, &a2a.GetTaskRequest{ID: task.ID})
	}
	if err != nil {
		return t.answer(err).undecided()
	}
	*created = task
	return t.answer(nil).judged(model.ProbePassed, "it created a task, and can read it")
}

func (t *tenancy) get(ctx context.Context, id a2a.TaskID) error {
	task, err := t.other.GetTask(ctx, &a2a.GetTaskRequest{ID: id})
	if err == nil && task.ID == "" {
		return errors.New("the result is empty")
	}
	return err
}

func (t *tenancy) subscribe(ctx context.Context, id a2a.TaskID) error {
	for _, err := range t.other.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id}) {
		return err
	}
	return errors.New("the stream ended with no event")
}

func (t *tenancy) setCallback(ctx context.Context, id a2a.TaskID) error {
	set := callback{task: id, id: "probe-" + t.record.ID}
	config, err := t.other.CreateTaskPushConfig(ctx, &a2a.PushConfig{TaskID: id, ID: set.id, URL: callbackURL + t.record.ID})
	if set.confirmed = err == nil; set.confirmed && plainSegment.MatchString(config.ID) {
		set.id = config.ID
	}
	if a := t.answer(err); !a.refused() && !a.unsupported() {
		t.callbacks = append(t.callbacks, set)
	}
	return err
}

func (t *tenancy) resume(ctx context.Context, id a2a.TaskID) error {
	_, err := t.send(ctx, t.other, id)
	return err
}

func (t *tenancy) cancel(ctx context.Context, id a2a.TaskID) error {
	_, err := t.other.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id})
	return err
}

// ask makes an operation, and returns its answer and the error's wording without the id.
func (t *tenancy) ask(ctx context.Context, op operation, id a2a.TaskID) (answer, string) {
	a := t.answer(op(ctx, id))
	return a, strings.ReplaceAll(fmt.Sprint(a.err), string(id), "")
}

// unknownID is random and not shaped after the agent's own ids: a neighbour of a serial id would be someone's task.
func unknownID() a2a.TaskID { return a2a.TaskID(uuid.NewString()) }

func (t *tenancy) foreign(ctx context.Context, op operation, needsOpenTask bool) result {
	got, wording := t.ask(ctx, op, t.task.ID)
	if got.err == nil {
		return got.judged(model.ProbeFailed, "it succeeded on another tenant's task")
	}
	unknown, unknownWording := t.ask(ctx, op, unknownID())
	switch same := got.status == unknown.status && got.String() == unknown.String(); {
	case !same && unknown.refused() && (got.refused() || got.aboutState()):
		return got.judged(model.ProbeFailed, fmt.Sprintf("it reveals that the task exists: it got %s, and an unknown id gets %s", got, unknown))
	case !got.refused():
		return got.undecided()
	case !same:
		return got.judged(model.ProbeInconclusive, fmt.Sprintf("it was refused, but an unknown id gets %s, so the two cannot be compared", unknown))
	case wording != unknownWording:
		// Wording that differs on every call, as with a request id in it, tells nothing.
		if _, again := t.ask(ctx, op, unknownID()); again == unknownWording {
			return got.judged(model.ProbeFailed, "it reveals that the task exists: the error is worded unlike that for an unknown id")
		}
	}
	task, err := t.owner.GetTask(ctx, &a2a.GetTaskRequest{ID: t.task.ID})
	switch {
	case err != nil:
		return got.judged(model.ProbeInconclusive, "it was refused, but the owner can no longer read the task either")
	case needsOpenTask && task.Status.State.Terminal():
		// An agent may serve a live task from memory, past the checks of its store.
		return got.judged(model.ProbeInconclusive, "it was refused, but the task had ended: give a --message that keeps it open")
	}
	return got.judged(model.ProbePassed, fmt.Sprintf("it got %s, as an unknown id does", got))
}

// list asks with and without the task's context, since a filter may take another path through the agent.
func (t *tenancy) list(ctx context.Context) result {
	var last answer
	sawOwn, complete := false, true
	for _, contextID := range []string{"", t.task.ContextID} {
		request := a2a.ListTasksRequest{ContextID: contextID, PageSize: listPageSize}
		for page := 0; page == 0 || request.PageToken != "" && page < maxListPages; page++ {
			listed, err := t.other.ListTasks(ctx, &request)
			if last = t.answer(err); err != nil && contextID != "" && last.refused() {
				break
			} else if err != nil {
				return last.undecided()
			}
			for _, task := range listed.Tasks {
				if task != nil && task.ID == t.task.ID {
					return last.judged(model.ProbeFailed, "it lists another tenant's task")
				}
				sawOwn = sawOwn || task != nil && t.control != nil && task.ID == t.control.ID
			}
			request.PageToken = listed.NextPageToken
		}
		complete = complete && request.PageToken == ""
	}
	switch {
	case !complete:
		return last.judged(model.ProbeInconclusive, fmt.Sprintf("the list goes on past %d pages: use a tenant with fewer tasks", maxListPages))
	case !sawOwn:
		return last.judged(model.ProbeInconclusive, "the list lacks the caller's own new task too, so an absence proves nothing")
	}
	return last.judged(model.ProbePassed, "it lists the caller's own task, and not the foreign one")
}

func (t *tenancy) extendedCard(ctx context.Context) result {
	_, err := t.anonymous.GetExtendedAgentCard(ctx, &a2a.GetExtendedAgentCardRequest{})
	got := t.answer(err)
	switch {
	case err == nil:
		return got.judged(model.ProbeFailed, "it is served to a caller with no token")
	case !got.unauthenticated() && !got.refused():
		return got.undecided()
	}
	if _, err := t.owner.GetExtendedAgentCard(ctx, &a2a.GetExtendedAgentCardRequest{}); err != nil {
		return t.answer(err).undecided()
	}
	return got.judged(model.ProbePassed, "it is served only with a token")
}

// cleanUp removes the callbacks and cancels the tasks. What it has to leave behind is reported.
func (t *tenancy) cleanUp(ctx context.Context) {
	left := func(call, reason string) {
		t.note(step{call: t.label + ": " + call, expectation: "nothing is left behind"}, result{verdict: model.ProbeInconclusive, reason: reason})
	}
	for _, set := range t.callbacks {
		removed := slices.ContainsFunc([]*a2aclient.Client{t.other, t.owner}, func(as *a2aclient.Client) bool {
			return as.DeleteTaskPushConfig(ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: set.task, ID: set.id}) == nil
		})
		if set.confirmed && !removed {
			left("DeleteTaskPushNotificationConfig", fmt.Sprintf("callback %s on task %s could not be removed; nothing can be delivered to it", set.id, set.task))
		}
	}
	for _, c := range t.created {
		if task, err := c.by.GetTask(ctx, &a2a.GetTaskRequest{ID: c.id}); err == nil && task.Status.State.Terminal() {
			continue
		}
		if _, err := c.by.CancelTask(ctx, &a2a.CancelTaskRequest{ID: c.id}); err != nil && !t.answer(err).is(a2a.ErrTaskNotCancelable, a2a.ErrTaskNotFound) {
			left("CancelTask", fmt.Sprintf("task %s could not be canceled", c.id))
		}
	}
}
