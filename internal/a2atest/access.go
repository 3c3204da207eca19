package a2atest

import (
	"context"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"
)

// Caller is the holder of a bearer token. The zero value is anonymous.
type Caller struct {
	Token      string
	Credential string // the token's id
	Principal  string
	Tenant     string
	Scopes     []string // nil leaves them out of the audit log
}

// The callers that an agent knows by default. All are synthetic.
var (
	Acme          = Caller{"test-token-1", "cred-1", "acme-deploy-bot", "acme", []string{SkillReview}}
	AcmeColleague = Caller{"test-token-2", "cred-2", "acme-dev-7", "acme", []string{SkillReview}}
	Globex        = Caller{"test-token-3", "cred-3", "globex-deploy-bot", "globex", []string{SkillReview}}
)

type authenticator struct {
	a2asrv.PassthroughCallInterceptor
	callers        []Caller
	allowAnonymous bool
}

func (a authenticator) Before(ctx context.Context, callCtx *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	headers, _ := callCtx.ServiceParams().Get("Authorization")
	if len(headers) == 0 && a.allowAnonymous {
		return ctx, nil, nil
	}
	for _, c := range a.callers {
		if slices.Contains(headers, "Bearer "+c.Token) {
			attributes := map[string]any{"tenant": c.Tenant, "credential_id": c.Credential}
			if c.Scopes != nil {
				attributes["scopes"] = c.Scopes
			}
			callCtx.User = a2asrv.NewAuthenticatedUser(c.Principal, attributes)
			return ctx, nil, nil
		}
	}
	return ctx, nil, a2a.ErrUnauthenticated
}

// tenantOf names the owner of the caller's tasks: its tenant, or itself if it has none.
func tenantOf(ctx context.Context) (string, error) {
	callCtx, ok := a2asrv.CallContextFrom(ctx)
	if !ok {
		return "", a2a.ErrUnauthenticated
	}
	if tenant, _ := callCtx.User.Attributes["tenant"].(string); tenant != "" {
		return "tenant " + tenant, nil
	}
	return "principal " + callCtx.User.Name, nil
}

// guard checks what an owner-aware store does not. a2a-go never looks up
// referenced tasks, and it consults its running executions before the store: a
// subscription to a running task streams even if the store says not found.
type guard struct {
	a2asrv.PassthroughCallInterceptor
	store taskstore.Store
}

func (g guard) Before(ctx context.Context, callCtx *a2asrv.CallContext, req *a2asrv.Request) (context.Context, any, error) {
	var tasks []a2a.TaskID
	switch r := req.Payload.(type) {
	case *a2a.SubscribeToTaskRequest:
		tasks = append(tasks, r.ID)
	case *a2a.CancelTaskRequest:
		tasks = append(tasks, r.ID)
	case *a2a.SendMessageRequest:
		if r.Message == nil {
			break
		}
		scopes, _ := callCtx.User.Attributes["scopes"].([]string)
		if skill, _ := r.Message.Metadata[skillKey].(string); skill != "" && !slices.Contains(scopes, skill) {
			return ctx, nil, a2a.ErrUnauthorized
		}
		tasks = append(tasks, r.Message.ReferenceTasks...)
		if r.Message.TaskID != "" {
			tasks = append(tasks, r.Message.TaskID)
		}
	}
	for _, id := range tasks {
		if _, err := g.store.Get(ctx, id); err != nil {
			return ctx, nil, err
		}
	}
	return ctx, nil, nil
}
