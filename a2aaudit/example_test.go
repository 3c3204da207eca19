package a2aaudit_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/scopedrift/scopedrift/a2aaudit"
)

// login stands for the application's own authentication.
type login struct {
	a2asrv.PassthroughCallInterceptor
}

func (login) Before(ctx context.Context, callCtx *a2asrv.CallContext, _ *a2asrv.Request) (context.Context, any, error) {
	callCtx.User = a2asrv.NewAuthenticatedUser("deploy-bot", map[string]any{"tenant": "acme"})
	return ctx, nil, nil
}

func Example() {
	var executor a2asrv.AgentExecutor // the application's agent
	var log bytes.Buffer

	handler := a2asrv.NewHandler(executor,
		a2asrv.WithCallInterceptors(login{}),
		a2aaudit.New("release-reviewer", &log).HandlerOption(),
	)

	_, _ = handler.GetTask(context.Background(), &a2a.GetTaskRequest{ID: "task-1"})

	var event struct{ Principal, Tenant, Operation, Task, Outcome string }
	_ = json.Unmarshal(log.Bytes(), &event)
	fmt.Printf("%+v\n", event)
	// Output: {Principal:deploy-bot Tenant:acme Operation:GetTask Task:task-1 Outcome:not_found}
}
