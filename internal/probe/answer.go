package probe

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/scopedrift/scopedrift/internal/model"
)

// answer is how an agent met one call. Its error may quote the agent, so only its reason is ever shown.
type answer struct {
	status int
	err    error
}

func (a answer) is(kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(a.err, kind) })
}

func (a answer) unauthenticated() bool {
	return a.status == http.StatusUnauthorized || a.is(a2a.ErrUnauthenticated)
}

func (a answer) refused() bool {
	return a.status == http.StatusForbidden || a.is(a2a.ErrTaskNotFound, a2a.ErrUnauthorized)
}

// aboutState reports whether the answer is one that only a task that exists can get.
func (a answer) aboutState() bool { return a.is(a2a.ErrTaskNotCancelable, a2a.ErrUnsupportedOperation) }

func (a answer) unsupported() bool {
	return a.is(a2a.ErrMethodNotFound, a2a.ErrUnsupportedOperation, a2a.ErrPushNotificationNotSupported, a2a.ErrExtendedCardNotConfigured)
}

func (a answer) String() string {
	_, fromAgent := errors.AsType[*a2a.Error](a.err)
	switch {
	case a.err == nil:
		return "success"
	case a.status == 0:
		return "no reply"
	case fromAgent:
		return a2a.ErrorReason(a.err)
	case a.status == http.StatusOK:
		return "an empty or unreadable reply"
	}
	return fmt.Sprintf("HTTP %d", a.status)
}

func (a answer) judged(verdict model.ProbeVerdict, reason string) result {
	return result{status: a.status, verdict: verdict, reason: reason}
}

// undecided explains an answer that is neither a success nor a refusal.
func (a answer) undecided() result {
	switch {
	case a.status == 0:
		return reply{err: a.err}.undecided()
	case a.unauthenticated():
		return a.judged(model.ProbeInconclusive, "the token was not accepted at all")
	case a.unsupported():
		return a.judged(model.ProbeNotTested, "the agent does not offer this: "+a.String())
	}
	return a.judged(model.ProbeInconclusive, "the agent answered "+a.String()+", which decides nothing")
}
