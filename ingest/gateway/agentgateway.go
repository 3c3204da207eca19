package gateway

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/a2a"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

var agentgatewayFormat = ingest.Format{
	Name: "agentgateway", Class: model.ClassLog, Line: parseAgentgatewayLine,
	Detect: func(rec record.Value) bool {
		return rec.Get("scope").Text() == "request" && rec.Has("time") && rec.HasAny("http.path", "src.addr")
	},
	Open: func(source ingest.Source) ingest.RecordReader { return (&agentgateway{reader: newReader(source)}).read },
}

type agentgateway struct {
	*reader
	keys agentgatewayKeys
}

// agentgatewayKeys are the values that need more than copying into a neutral field.
type agentgatewayKeys struct {
	scope, repeated, duration, agent, route, protocol, address, reason, message record.Value
	peer, client, tokenID, loginID, anonymous, spanID                           record.Value
	outcome, resultKind, grpcStatus                                             record.Value
	mcpMethod, mcpName, mcpTarget, mcpURI, mcpError                             record.Value
}

func (g *agentgateway) read(rec record.Value, out *ingest.Output) error {
	g.start()
	g.keys = agentgatewayKeys{}
	rec.Each(g.take)
	k := &g.keys
	switch {
	case k.repeated.Present():
		return fmt.Errorf("the key %s has two values, so a caller may have written one: switch the gateway's log to JSON", record.Quote(k.repeated.Text()))
	case k.scope.Text() != "request" || k.protocol.Text() == "tcp":
		return nil
	case g.Path.Blank() && (!g.Method.Blank() || !g.Status.Blank()):
		return errors.New("http.path is missing: the line is cut short, or the gateway's accessLog removes that field")
	case g.Path.Blank():
		return nil // A connection that carried no request.
	}
	g.startTime()
	g.nameProvider("agentgateway", g.agentName())
	g.caller()
	g.ID = first(k.spanID, g.ID)
	if k.protocol.Text() == "mcp" || !k.mcpMethod.Blank() || !k.mcpName.Blank() {
		g.mcpCall()
	} else {
		g.result()
	}
	return g.emit(out)
}

func first(values ...record.Value) record.Value {
	for _, v := range values {
		if !v.Blank() {
			return v
		}
	}
	return record.Value{}
}

// take has no case for a2a.request.tenant: a caller may ask for any tenant.
func (g *agentgateway) take(key string, v record.Value) {
	k := &g.keys
	switch key {
	case "time":
		g.Time = v
	case "scope":
		k.scope = v
	case repeatedKey:
		k.repeated = v
	case "duration":
		k.duration = v
	case "agent":
		k.agent = v
	case "route":
		k.route = v
	case "protocol":
		k.protocol = v
	case "src.addr":
		k.address = v
	case "reason":
		k.reason = v
	case "error":
		k.message = v
	case "span.id":
		k.spanID = v
	case "request.id":
		g.ID = v
	case "http.method":
		g.Method = v
	case "http.path":
		g.Path = v
	case "http.status":
		g.Status = v
	case "http.user_agent":
		g.UserAgent = v
	case "grpc.status":
		k.grpcStatus = v
	case "src.identity":
		k.peer = v
	case "jwt.sub":
		g.Principal = v
	case "jwt.tenant":
		g.Tenant = v
	case "jwt.scope":
		g.Scopes = v
	case "jwt.client":
		k.client = v
	case "jwt.jti":
		k.tokenID = v
	case "jwt.sid":
		k.loginID = v
	case "auth.anonymous":
		k.anonymous = v
	case "a2a.method":
		g.Operation = v
	case "a2a.response.outcome":
		k.outcome = v
	case "a2a.response.error_code":
		g.Error = v
	case "a2a.result.kind":
		k.resultKind = v
	case "a2a.task.state":
		g.TaskState = v
	case "a2a.request.task_id":
		g.Task = v
	case "a2a.request.reference_task_ids":
		g.Referenced = v
	case "a2a.response.task_id", "a2a.task.id":
		g.answeredTask = v
	case "a2a.response.task_ids":
		g.Listed = v
	case "a2a.push.url":
		g.PushURL = v
	case "a2a.skill":
		g.Skill = v
	case "mcp.method.name", "mcp.method":
		k.mcpMethod = v
	case "gen_ai.tool.name", "gen_ai.prompt.name", "mcp.resource.name", "mcp.tool":
		k.mcpName = v
	case "mcp.target":
		k.mcpTarget = v
	case "mcp.resource.uri":
		k.mcpURI = v
	case "mcp.error.code":
		k.mcpError = v
	}
}

// startTime undoes the lateness of a line, which is written when its request ends. A stream that began before
// a revocation is no use after it.
func (g *agentgateway) startTime() {
	if took, err := time.ParseDuration(g.keys.duration.Text()); err == nil && took > 0 {
		g.Took = took
	}
}

// agentName is the route's name, unless the gateway made that up. The host is no use, being the caller's
// choice, nor the endpoint, which differs between an agent's replicas.
func (g *agentgateway) agentName() string {
	if name := g.keys.agent.Text(); name != "" {
		return name
	}
	name := strings.TrimPrefix(g.keys.route.Text(), "default/")
	if stem := strings.TrimRight(name, "0123456789"); stem == "route" || name == "default" {
		return ""
	}
	return name
}

// caller reads who called. A line with no jwt.sub proves no anonymous call, since the agent may have verified a
// credential that the gateway passed on.
func (g *agentgateway) caller() {
	k := &g.keys
	if g.Principal = first(g.Principal, k.peer); g.Principal.Blank() && k.anonymous.True() {
		g.Principal = g.value("")
	}
	// A client's short-lived tokens are its sessions, so that its register covers them all.
	if g.Credential, g.Session = k.client, first(k.tokenID, k.loginID); k.client.Blank() {
		g.Credential, g.Session = first(k.tokenID, g.Principal), k.loginID
	}
	if host, _, err := net.SplitHostPort(k.address.Text()); err == nil {
		g.SourceIP = g.value(host)
	}
}

func (g *agentgateway) result() {
	k := &g.keys
	g.toAgent = k.protocol.Text() == "a2a" || g.Operation.Present()
	g.answeredMessage = k.resultKind.Text() == "message"
	switch k.reason.Text() {
	case "", "Upstream", "Timeout", "UpstreamFailure":
	default:
		g.unrouted = true
	}
	succeeded := model.OutcomeOf(g.status()) == model.OK
	switch outcome := k.outcome.Text(); {
	case outcome == "success":
		g.setOutcome(model.OK)
	case outcome == "error" && succeeded:
		g.setOutcome(model.Failed)
	case !k.grpcStatus.Blank():
		// The status decides for any gRPC service, whose errors ride on HTTP 200 too.
		if _, byStatus := a2a.Error(k.grpcStatus.Text()); byStatus != model.OK || succeeded {
			g.setOutcome(byStatus)
		}
		if g.Outcome.Text() != string(model.OK) {
			g.Error = k.grpcStatus
		}
	}
}

// mcpCall restates an MCP request as an action, such as tools/call:search, on its target.
func (g *agentgateway) mcpCall() {
	k := &g.keys
	action, name := k.mcpMethod.Text(), k.mcpName.Text()
	if action == "" && name != "" {
		action = "tools/call" // Before 0.10 only the tool was logged.
	}
	if uri := k.mcpURI.Text(); uri != "" {
		g.Params = g.value("uri=" + url.QueryEscape(uri))
	}
	if isHousekeeping(action) {
		g.Flags |= model.Indirect
	}
	switch {
	// The gateway's refusal calls the tool unknown, so as not to reveal it, and is a 400 or a 500 by release.
	case k.reason.Text() == "Authorization" || strings.HasPrefix(k.message.Text(), "mcp: Unknown "):
		g.setOutcome(model.Denied)
	case model.OutcomeOf(g.status()) != model.OK:
	case !k.mcpError.Blank():
		g.setOutcome(model.Failed)
	case action != "":
		// Only some releases log errors, and none success. The gateway's authorization did let it through.
		g.setOutcome(model.Unknown)
		g.Flags |= model.Authorized
	}
	g.Error = k.mcpError
	if action == "" {
		return
	}
	if name != "" && !strings.HasPrefix(action, "resources/") {
		action += ":" + name
	}
	g.Action, g.Resource = g.value(action), k.mcpTarget
	g.Method, g.Path = record.Value{}, record.Value{}
}

// isHousekeeping reports whether every MCP client sends a method, whatever its task. A request with no method
// opens or closes the transport.
func isHousekeeping(method string) bool {
	return method == "" || method == "initialize" || method == "ping" || method == "logging/setLevel" ||
		strings.HasPrefix(method, "notifications/") || strings.HasSuffix(method, "/list")
}
