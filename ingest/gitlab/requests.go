package gitlab

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

func isRequest(rec record.Value) bool {
	return rec.Has("time", "method", "status") && !rec.HasAny("provider", "controller") &&
		strings.Contains(rec.Get("path").Text(), apiRoot+"/") &&
		(strings.HasPrefix(rec.Get("route").Text(), "/api/:version") || rec.Has("token_type", "token_id") ||
			rec.HasAny("meta.caller_id", "meta.auth_fail_reason") || rec.Has("severity", "duration_s"))
}

// request holds the fields of a line of api_json.log. Its dotted keys are flat.
type request struct {
	time, duration, status, params, tokenID, userID, jobID, controller record.Value

	subcomponent, id, method, path, route, agent, project string
	tokenType, failReason, failToken                      string
	username, contextUser, addresses, address             string
}

func (f *request) read(rec record.Value) {
	*f = request{}
	rec.Each(func(key string, v record.Value) {
		switch key {
		case "time":
			f.time = v
		case "duration_s":
			f.duration = v
		case "status":
			f.status = v
		case "params":
			f.params = v
		case "token_id":
			f.tokenID = v
		case "user_id":
			f.userID = v
		case "meta.job_id":
			f.jobID = v
		case "controller":
			f.controller = v
		case "subcomponent":
			f.subcomponent = v.Text()
		case "correlation_id":
			f.id = v.Text()
		case "method":
			f.method = v.Text()
		case "path":
			f.path = v.Text()
		case "route":
			f.route = v.Text()
		case "ua":
			f.agent = v.Text()
		case "meta.project":
			f.project = v.Text()
		case "token_type":
			f.tokenType = v.Text()
		case "meta.auth_fail_reason":
			f.failReason = v.Text()
		case "meta.auth_fail_token_id":
			f.failToken = v.Text()
		case "username":
			f.username = v.Text()
		case "meta.user":
			f.contextUser = v.Text()
		case "remote_ip":
			f.addresses = v.Text()
		case "meta.remote_ip":
			f.address = v.Text()
		}
	})
}

func (r *logReader) readRequest(out *ingest.Output) error {
	f := &r.request
	if f.method == "" || f.path == "" {
		return errors.New("a request needs method and path")
	}
	path := route.Clean(f.path)
	// Git over SSH and other components call these. They are not a user's API calls.
	if strings.HasPrefix(belowRoot(path), "/internal/") {
		return nil
	}
	end, err := requiredTime("time", f.time)
	if err != nil {
		return err
	}
	credential, validated, err := f.credential()
	if err != nil {
		return err
	}
	at := locate(path)
	e := &r.event
	*e = model.Event{
		Time: end.Add(-f.elapsed(out)), ID: f.id, Args: at.Args,
		Actor: model.Actor{Ref: credential, Principal: cmp.Or(f.username, f.contextUser)},
		Call: model.Call{
			Log: model.LogRequests, Method: strings.ToUpper(f.method), Route: at.Route, Resource: at.Resource,
			Probe: model.ProbeMark(f.agent),
		},
	}
	if e.Actor.Principal == "" {
		e.Actor.Principal = byID(kindUser, f.userID.Text())
	}
	r.name(kindUser, f.userID, f.username, out)
	f.nameProject(&e.Call)
	f.judge(e, validated, out)
	f.readParams(e, out)
	out.Event(e)
	if e.Call.Method == http.MethodDelete || e.Call.Method == http.MethodPost {
		if change, ok := changeBy(e, validated); ok {
			// The change is known to hold only once the request has ended. That also keeps a token's request to
			// revoke itself before its revocation.
			change.Time, change.ID = end, e.ID
			out.Event(&change)
		}
	}
	return nil
}

// credential returns the token that was presented, and whether it passed validation: token_id is written only
// then. Sessions, job tokens, deploy tokens and strings that the server does not know leave no id.
func (f *request) credential() (ref model.Ref, validated bool, err error) {
	var id string
	class, field := f.tokenType, "token_id"
	if validated = !f.tokenID.Blank(); validated {
		id, err = f.tokenID.ID()
	} else if f.failToken != "" {
		class, id, _ = strings.Cut(f.failToken, "/")
		field = "meta.auth_fail_token_id"
	} else {
		return model.Ref{Provider: Name}, false, nil
	}
	if err != nil || !isNumber(id) {
		return ref, false, fmt.Errorf("%s does not hold a token's number", field)
	}
	switch class {
	case "PersonalAccessToken", "":
		return accessToken(id), validated, nil
	case "OauthAccessToken", "Doorkeeper::AccessToken":
		return model.Ref{Provider: Name, Type: model.TypeOAuth, ID: id}, validated, nil
	}
	// Any other class has its own sequence of ids, which must not join an access token's.
	return model.Ref{Provider: Name, Type: model.TypeKey, ID: class + "/" + id}, validated, nil
}

// elapsed is how long the request took. A line is stamped when the request ends.
func (f *request) elapsed(out *ingest.Output) time.Duration {
	if f.duration.Blank() {
		return 0
	}
	seconds, err := strconv.ParseFloat(f.duration.Text(), 64)
	if err == nil && seconds >= 0 && seconds <= model.Day.Seconds() {
		return time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
	}
	out.Problem("duration_s", fmt.Errorf("%s is not a number of seconds within a day", record.Quote(f.duration.Text())))
	return 0
}

// nameProject ties a numeric project id to its path. The route keeps the number, so that it goes on matching a
// register that gives the number after the project is renamed.
func (f *request) nameProject(c *model.Call) {
	// With a job token, meta.project may be the job's project and not the one asked for.
	if f.project != "" && !f.jobID.Present() && strings.HasPrefix(c.Resource, "<"+kindProject) {
		c.ResourceID, c.Resource = c.Resource, fullPath(f.project)
	}
}

// judge sets the call's outcome, which is the token's and so not always what the status says.
func (f *request) judge(e *model.Event, validated bool, out *ingest.Output) {
	c := &e.Call
	status, err := f.status.Int()
	out.Problem("status", err)
	if status >= 100 && status < 600 {
		c.Status = int(status)
	}
	c.Outcome = model.OutcomeOf(c.Status)
	switch {
	case validated && c.Outcome == model.OK:
		// A reason may be left from an earlier check of the same request, against other scopes.
	case f.failReason == "insufficient_scope":
		c.Outcome, c.Error = model.Denied, f.failReason
	case f.failReason != "" && (e.Actor.Named() || c.Outcome != model.OK):
		c.Outcome, c.Error = model.Unauthenticated, f.failReason
	case validated && c.Outcome == model.Unauthenticated:
		// Some endpoints, merging among them, answer 401 to a good token whose user lacks the right. That must
		// not pass for proof that a revocation worked.
		c.Outcome = model.Denied
	}
	if c.Outcome == model.Unauthenticated {
		first, _, _ := strings.Cut(f.addresses, ",")
		e.Detail.SourceIP = cmp.Or(f.address, first)
	}
	if c.Status == http.StatusTooManyRequests {
		c.Flags |= model.RateLimited
	}
	// Workhorse asks with the caller's token before it takes an upload.
	if strings.HasSuffix(f.route, "/authorize") {
		c.Flags |= model.Indirect
	}
}

func (f *request) readParams(e *model.Event, out *ingest.Output) {
	if !f.params.IsArray() {
		out.Body(e, f.params)
	} else {
		for _, param := range f.params.Items() {
			out.Field(e, param.Get("key").Text(), param.Get("value"))
		}
	}
	// A masked value says nothing of the real one, so a constraint on it is not checked.
	maps.DeleteFunc(e.Detail.Params, func(_ string, values []string) bool { return slices.Contains(values, "[FILTERED]") })
}

// changeBy returns the revocation, or the blocking of a user, that a call amounts to. Listings give no time of
// revocation, and the Free tier has no audit events, so this is often the only record of it.
func changeBy(call *model.Event, validated bool) (model.Event, bool) {
	c := &call.Call
	done := c.Outcome == model.OK && c.Status < http.StatusMultipleChoices
	last := call.Args[strings.LastIndex(call.Args, route.Separator)+1:]
	change := model.Event{Call: model.Call{Log: model.LogAudit, Outcome: model.OK, Status: c.Status}}

	if verb, ok := strings.CutPrefix(c.Route, apiRoot+"/users/"+userPlaceholder); ok {
		if kind, ok := userVerbs[c.Method+verb]; ok {
			change.Actor = model.Actor{Ref: model.Ref{Provider: Name}, Principal: byID(kindUser, last)}
			change.Call.Kind, change.Call.Action = kind, "user_"+kind.String()
			return change, done
		}
	}
	target, rotates := strings.CutSuffix(c.Route, "/rotate")
	switch {
	case rotates != (c.Method == http.MethodPost):
		return change, false
	case strings.HasSuffix(target, "/"+tokenPlaceholder):
		change.Actor.Ref = accessToken(last)
	case strings.HasSuffix(target, "access_tokens/self") && call.Actor.Type == model.TypePAT:
		change.Actor = call.Actor
	default:
		return change, false
	}
	change.Call.Kind, change.Call.Action = model.KindRevoked, "access_token_revoked"
	if rotates {
		change.Call.Action, change.Call.Flags = "access_token_rotated", model.Rotation
		return change, done
	}
	// 400 is the API's answer when the revocation itself fails. A caller who is refused has revoked nothing and
	// may only be guessing at ids.
	if validated && (c.Status == http.StatusBadRequest || c.Status >= http.StatusInternalServerError) {
		change.Call.Outcome = model.Failed
		return change, true
	}
	return change, done
}

// userVerbs leave out deactivation, which users undo themselves by signing in.
var userVerbs = map[string]model.Kind{
	"DELETE": model.KindDisabled, "POST/block": model.KindDisabled, "POST/ban": model.KindDisabled,
	"POST/unblock": model.KindEnabled, "POST/unban": model.KindEnabled,
}
