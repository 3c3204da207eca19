package github

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

var auditFormat = ingest.Format{
	Name: "github-audit", Class: model.ClassLog,
	Columns: record.NewColumns(append([]string{
		"@timestamp", "created_at", "_document_id", "action", "actor", "org", "org_id", "repo", "repo_id", "repository", "repository_id",
		"public_repo", "repository_public", "hashed_token", "token_id", "token_scopes", "programmatic_access_type",
		"user_programmatic_access_name", "user_agent", "actor_ip", "agent_session_id", "request_method", "url_path", "route",
		"query_string", "request_body", "status_code", "rate_limit_remaining", "provider",
	}, lifecycleFields...)...),
	Detect: func(rec record.Value) bool {
		// Copilot's usage records share the stream, and have no action.
		return rec.Has("action") && rec.HasAny("@timestamp", "created_at") && !rec.Has("time", "provider") || rec.Has("@timestamp", "github_request_id")
	},
	Open: func(ingest.Source) ingest.RecordReader { return new(auditReader).read },
}

// auditFields are the fields that most events are read from. Any of them can be missing or change type.
type auditFields struct {
	timestamp, createdAt, id, action, actor                     record.Value
	org, orgID, repo, repoID, repository, public                record.Value
	hash, tokenID, scopes, tokenType, tokenName, session, agent record.Value
	method, path, route, query, body, status, remaining, ip     record.Value
}

func (f *auditFields) set(key string, v record.Value) {
	switch key {
	case "@timestamp":
		f.timestamp = v
	case "created_at":
		f.createdAt = v
	case "_document_id":
		f.id = v
	case "action":
		f.action = v
	case "actor":
		f.actor = v
	case "org":
		f.org = v
	case "org_id":
		f.orgID = v
	case "repo":
		f.repo = v
	case "repo_id", "repository_id":
		f.repoID = either(f.repoID, v)
	case "repository":
		f.repository = v
	case "public_repo", "repository_public":
		f.public = either(f.public, v)
	case "hashed_token":
		f.hash = v
	case "token_id":
		f.tokenID = v
	case "token_scopes":
		f.scopes = v
	case "programmatic_access_type":
		f.tokenType = v
	case "user_programmatic_access_name":
		f.tokenName = v
	case "agent_session_id":
		f.session = v
	case "user_agent":
		f.agent = v
	case "actor_ip":
		f.ip = v
	case "request_method":
		f.method = v
	case "url_path":
		f.path = v
	case "route":
		f.route = v
	case "query_string":
		f.query = v
	case "request_body":
		f.body = v
	case "status_code":
		f.status = v
	case "rate_limit_remaining":
		f.remaining = v
	}
}

func either(first, second record.Value) record.Value {
	if first.Blank() {
		return second
	}
	return first
}

type auditReader struct {
	fields  auditFields
	event   model.Event
	scratch record.Scratch
}

func (r *auditReader) read(rec record.Value, out *ingest.Output) error {
	f, e := &r.fields, &r.event
	*f = auditFields{}
	r.scratch.Reset()
	rec.Each(f.set)
	action := f.action.Text()
	if action == "" {
		if rec.HasAny("github_request_id", "event_id", "endpoint", "_check") {
			return nil
		}
		return errors.New("action is missing")
	}
	at, err := f.timestamp.Time()
	if at.IsZero() && (err == nil || !f.createdAt.Blank()) {
		at, err = f.createdAt.Time()
	}
	if err != nil || at.IsZero() {
		return fmt.Errorf("the event's time: %w", cmp.Or(err, errors.New("@timestamp and created_at are missing")))
	}

	*e = model.Event{Time: at, ID: f.id.Text(), Session: f.session.Text()}
	e.Call.Probe = model.ProbeMark(f.agent.Text())
	if f.public.True() {
		e.Call.Flags = model.Public
	}
	r.place()
	r.credential(out)
	switch {
	case action == "api.request":
		r.request(out)
		out.Event(e)
	case strings.HasPrefix(action, "git."):
		e.Call.Log, e.Call.Action, e.Call.Outcome = model.LogGit, action, model.OK
		out.Event(e)
	default:
		r.named(action, rec, out)
	}
	return nil
}

// names reads a field that is usually one name and sometimes an array of them.
func names(v record.Value) []string {
	list := v.List()
	for i := range list {
		list[i] = strings.ToLower(list[i])
	}
	return list
}

// one returns the field's name, or the first of several, and whether it is the only one.
func one(v record.Value) (string, bool) {
	if text := v.Text(); !v.IsArray() && !strings.HasPrefix(text, "[") {
		return lower(text), text != ""
	}
	list := append(names(v), "")
	return list[0], len(list) == 2
}

// place reads the organisation and repository.
func (r *auditReader) place() {
	f, c := &r.fields, &r.event.Call
	var onlyOrg, onlyRepo bool
	c.Org, onlyOrg = one(f.org)
	c.Resource, onlyRepo = one(either(f.repo, f.repository))
	if id := r.scratch.Text(f.orgID); onlyOrg && id != "" && id != "0" {
		c.OrgID = r.scratch.Take(model.AppendByID(r.scratch.Free(), "org", id))
	}
	if id := r.scratch.Text(f.repoID); onlyRepo && id != "" && id != "0" {
		c.ResourceID = r.scratch.Take(model.AppendByID(r.scratch.Free(), "repo", id))
	}
	if c.Org == "" {
		c.Org, _, _ = strings.Cut(c.Resource, "/")
	}
}

// paddedHash is the length of a hash as the log spells it, which needs no rewriting.
const paddedHash = 44

// credential reads the caller's token.
func (r *auditReader) credential(out *ingest.Output) {
	f, e := &r.fields, &r.event
	a := &e.Actor
	a.Provider, a.Principal, a.Type = name, f.actor.Text(), credentialType(f.tokenType.Text())
	slug, bot := strings.CutSuffix(a.Principal, "[bot]")
	if bot && (a.Type == installation || a.Type == "" && !f.hash.Blank()) {
		// An installation's tokens last an hour, so they roll up to it.
		a.Type, a.Name, a.Alias = installation, slug, appAlias(strings.ToLower(slug), e.Call.Org)
		e.Session = cmp.Or(e.Session, f.hash.Text(), f.tokenID.Text())
		return
	}
	id, err := r.scratch.ID(f.tokenID)
	out.Problem("token_id", err)
	if id != "0" {
		a.ID = id
	}
	if hash := f.hash.Text(); len(hash) == paddedHash {
		a.Alias = r.scratch.Take(append(append(r.scratch.Free(), model.HashAlias...), hash...))
	} else {
		a.Alias = hashAlias(hash)
	}
	if a.Name = f.tokenName.Text(); f.scopes.Present() {
		a.Scopes = strings.ReplaceAll(f.scopes.Text(), ",", " ")
	}
	if a.Type == "" && a.Principal == "deploy_key" {
		a.Type = deployKey
	}
}

// placeholders matches both styles of the route field: /repos/{owner} and /repositories/:repository_id.
var placeholders = regexp.MustCompile(`/(:[^/]+|\{[^/]*\})`)

func (r *auditReader) request(out *ingest.Output) {
	f, e := &r.fields, &r.event
	c := &e.Call
	status, err := f.status.Int()
	out.Problem("status_code", err)
	c.Log, c.Method, c.Status = model.LogRequests, strings.ToUpper(f.method.Text()), int(min(max(status, 0), 999))
	c.Outcome = model.OutcomeOf(c.Status)
	if status == 429 || status == 403 && f.remaining.Text() == "0" {
		c.Flags |= model.RateLimited
	}
	if status == 401 {
		e.Detail.SourceIP = f.ip.Text()
	}

	var at model.Location
	known, path := false, f.path.Text()
	if path != "" {
		at, known = locate(&r.scratch, c.Method, route.Clean(path), c.Resource, c.Org)
	}
	if template := f.route.Text(); !known && template != "" {
		if byRoute, ok := locateRoute(c, template); ok && !strings.Contains(at.Route, "%") || path == "" {
			at = byRoute
		}
	}
	c.Route, e.Args, c.Resource = at.Route, at.Args, cmp.Or(c.Resource, at.Resource)
	if c.Org == "" && !strings.ContainsAny(c.Resource, "<*") {
		c.Org, _, _ = strings.Cut(c.Resource, "/")
	}
	if _, query, ok := strings.Cut(path, "?"); ok {
		out.Query(e, query)
	}
	out.Query(e, f.query.Text())
	out.Body(e, f.body)
}

// locateRoute makes what it can of a route with no path. The placeholders' values stay unknown.
func locateRoute(c *model.Call, template string) (model.Location, bool) {
	path := route.CleanPattern(placeholders.ReplaceAllString(strings.ReplaceAll(template, "/*", "/**"), "/*"))
	path = namedRoot(path, c.Resource, c.Org)
	if rest, ok := strings.CutPrefix(path, "/repos/*/*"); ok && c.Resource != "" {
		path = "/repos/" + c.Resource + rest
	} else if rest, ok := strings.CutPrefix(path, "/orgs/*"); ok && c.Org != "" {
		path = "/orgs/" + c.Org + rest
	}
	at, known := locate(new(record.Scratch), c.Method, path, "", "")
	if at.Args = ""; strings.Contains(at.Resource, "*") {
		at.Resource = ""
	}
	return at, known
}
