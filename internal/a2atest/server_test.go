package a2atest

import (
	"errors"
	"slices"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
)

func TestSoundAgentAnswersAForeignTaskLikeAnUnknownOne(t *testing.T) {
	for _, binding := range Bindings {
		s := Start(t, Config{})
		owner, stranger := s.Client(t, Acme, binding), s.Client(t, Globex, binding)
		for _, instruction := range []string{Complete, LeaveOpen, KeepWorking} {
			req := Message(instruction)
			req.Config = &a2a.SendMessageConfig{ReturnImmediately: instruction == KeepWorking}
			task := Send(t, owner, req)
			for _, op := range TaskOperations {
				foreign, unknown := op.Call(t.Context(), stranger, task.ID), op.Call(t.Context(), stranger, a2a.NewTaskID())
				if !errors.Is(foreign, a2a.ErrTaskNotFound) || unknown == nil || foreign.Error() != unknown.Error() {
					t.Errorf("%s, %s, %s: foreign %v, unknown %v", binding, instruction, op.Name, foreign, unknown)
				}
			}
			citing := Message(Complete)
			citing.Message.ReferenceTasks = []a2a.TaskID{task.ID}
			if _, err := stranger.SendMessage(t.Context(), citing); !errors.Is(err, a2a.ErrTaskNotFound) {
				t.Errorf("%s: citing a foreign task: %v", binding, err)
			}
		}
	}
}

func TestOwnersAndColleaguesMayDoEverything(t *testing.T) {
	s := Start(t, Config{})
	for _, binding := range Bindings {
		for _, caller := range []Caller{Acme, AcmeColleague} {
			task := Send(t, s.Client(t, Acme, binding), Message(LeaveOpen))
			for _, op := range TaskOperations {
				if err := op.Call(t.Context(), s.Client(t, caller, binding), task.ID); err != nil {
					t.Errorf("%s, %s, %s: %v", binding, caller.Principal, op.Name, err)
				}
			}
		}
	}
}

func TestCards(t *testing.T) {
	s := Start(t, Config{})
	public, err := agentcard.DefaultResolver.Resolve(t.Context(), s.URL)
	if err != nil || len(public.Skills) != 1 || len(public.SecuritySchemes) != 1 {
		t.Fatalf("public card %+v, error %v", public, err)
	}
	for _, binding := range Bindings {
		req := &a2a.GetExtendedAgentCardRequest{}
		if card, err := s.Client(t, Acme, binding).GetExtendedAgentCard(t.Context(), req); err != nil || len(card.Skills) != 2 {
			t.Errorf("%s: extended card %+v, error %v", binding, card, err)
		}
		if _, err := s.Client(t, Caller{}, binding).GetExtendedAgentCard(t.Context(), req); !errors.Is(err, a2a.ErrUnauthenticated) {
			t.Errorf("%s: anonymous caller got error %v", binding, err)
		}
	}
}

func TestCallbacksAreOnlyRecorded(t *testing.T) {
	s := Start(t, Config{})
	req := Message(Complete)
	req.Config = &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{URL: CallbackOrigin}}
	Send(t, s.Client(t, Acme, Bindings[0]), req)
	if got := slices.Compact(s.Callbacks()); !slices.Equal(got, []string{CallbackOrigin}) {
		t.Errorf("callbacks %v", got)
	}
}
