package analyze

import (
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// approvals holds each provider's approval events, for those that log any.
type approvals map[string]*approvalLog

type approvalLog struct {
	bySession map[string][]*Use
	// ofSessions: some approve a whole session, so every session is expected to have one.
	ofSessions bool
}

func approvesSession(approval *Use) bool {
	return approval.Call.Route == "" && approval.Call.Action == ""
}

func (a *Access) indexApprovals() {
	a.approvals = approvals{}
	for _, u := range a.lifecycle {
		if u.Call.Kind != model.KindApproved {
			continue
		}
		log := a.approvals[u.Actor.Provider]
		if log == nil {
			log = &approvalLog{bySession: map[string][]*Use{}}
			a.approvals[u.Actor.Provider] = log
		}
		if log.ofSessions = log.ofSessions || approvesSession(u); u.Succeeded() {
			log.bySession[u.Session] = append(log.bySession[u.Session], u)
		}
	}
}

// LogsApprovals reports whether a provider logs approvals at all, and whether it logs those of whole sessions.
func (a *Access) LogsApprovals(provider string) (calls, sessions bool) {
	log := a.approvals[provider]
	return log != nil, log != nil && log.ofSessions
}

// CallApproved reports whether someone else approved this very call in its session, in time.
func (a *Access) CallApproved(u *Use) bool {
	return a.approved(u, func(approval *Use) bool {
		if approval.Call.Action != "" {
			return approval.Call.Action == u.Action() && (approval.Call.Resource == "" || approval.Call.Resource == u.Call.Resource)
		}
		return approval.Call.Route != "" && approval.Call.Method == u.Call.Method && approval.Path() == u.Path()
	})
}

// SessionApproved reports whether someone else's approval of the call's session stood when it was made.
func (a *Access) SessionApproved(u *Use) bool { return a.approved(u, approvesSession) }

func (a *Access) approved(u *Use, fits func(approval *Use) bool) bool {
	return slices.ContainsFunc(a.approvals[u.Actor.Provider].bySession[u.Session], func(approval *Use) bool {
		approver, expires := approval.Detail.Approver, approval.Detail.ExpiresAt
		self := strings.EqualFold(approver, u.Actor.Principal) || strings.EqualFold(approver, u.Credential.Owner) || approver == u.Credential.Label()
		return fits(approval) && approver != "" && !self && !approval.First.After(u.First) && (expires.IsZero() || !u.First.After(expires))
	})
}
