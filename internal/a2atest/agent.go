package a2atest

import (
	"context"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

const (
	// SkillReview is on the public card.
	SkillReview = "release.review"
	// SkillForce is on the extended card only, and no default caller has its scope.
	SkillForce = "release.force"

	skillKey = "skill"
)

// What the agent does is set by the text of a message's first part. Any further
// parts come back as one artifact, a chunk for each.
const (
	// Complete, like any other text, completes the task.
	Complete = "complete"
	// LeaveOpen leaves the task in input-required.
	LeaveOpen = "leave open"
	// KeepWorking leaves the task running until it is canceled or the server stops.
	// Send it as a stream or with ReturnImmediately.
	KeepWorking = "keep working"
)

// Message builds a request with an instruction above, and the parts of the artifact to return.
func Message(instruction string, artifact ...*a2a.Part) *a2a.SendMessageRequest {
	parts := append([]*a2a.Part{a2a.NewTextPart(instruction)}, artifact...)
	return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, parts...)}
}

// ForSkill makes a request from Message ask for a skill.
func ForSkill(skill string, req *a2a.SendMessageRequest) *a2a.SendMessageRequest {
	req.Message.SetMeta(skillKey, skill)
	return req
}

func agent(stopped <-chan struct{}) a2asrv.AgentExecutorFunc {
	return func(ctx context.Context, task *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			for _, event := range progress(task) {
				if !yield(event, nil) {
					return
				}
			}
			state := a2a.TaskStateCompleted
			switch task.Message.Parts[0].Text() {
			case LeaveOpen:
				state = a2a.TaskStateInputRequired
			case KeepWorking:
				select {
				case <-ctx.Done():
					return
				case <-stopped:
				}
			}
			yield(a2a.NewStatusUpdateEvent(task, state, nil), nil)
		}
	}
}

// progress returns the events that come before a task's last state.
func progress(task *a2asrv.ExecutorContext) []a2a.Event {
	var events []a2a.Event
	if task.StoredTask == nil {
		events = append(events, a2a.NewSubmittedTask(task, task.Message))
	}
	events = append(events, a2a.NewStatusUpdateEvent(task, a2a.TaskStateWorking, nil))
	id, chunks := a2a.NewArtifactID(), task.Message.Parts[1:]
	for n, part := range chunks {
		chunk := a2a.NewArtifactUpdateEvent(task, id, part)
		chunk.Append, chunk.LastChunk = n > 0, n == len(chunks)-1
		events = append(events, chunk)
	}
	return events
}
