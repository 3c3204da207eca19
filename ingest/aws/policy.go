package aws

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// Limits on one identity's policies. AWS's largest managed policy lists about 3,000 actions.
const (
	maxActions     = 20_000
	maxActionBytes = 256
	maxGrants      = 100_000
)

// statement is one statement of an identity policy.
type statement struct {
	deny bool
	// actions holds one grant for each Action, or a single one for NotAction.
	actions   []grant
	resources []string
	// narrowed: a condition or its resources keep it from applying to some requests.
	narrowed bool
	// issuedBefore is set if its one condition is that the session is older than that.
	issuedBefore time.Time
	// undated: it has such a condition, with a time that cannot be read.
	undated bool
}

// policyFormat recognises a policy saved by itself. It names no holder, so it grants nothing.
var policyFormat = ingest.Format{
	Name: "aws-policy-document", Class: model.ClassDocument,
	Detect: func(rec record.Value) bool {
		statements := rec.Get("Statement").Items()
		return len(statements) > 0 && statements[0].Has("Effect") || rec.Get("PolicyVersion").Has("Document", "VersionId")
	},
	Open: func(ingest.Source) ingest.RecordReader {
		return func(record.Value, *ingest.Output) error { return nil }
	},
}

// administrator is the one managed policy whose content is known without its document.
var administrator = []statement{{actions: []grant{{within: []string{"*"}}}, resources: []string{model.Everything}}}

func isAdministrator(policyARN string) bool {
	return strings.HasSuffix(policyARN, ":iam::aws:policy/AdministratorAccess")
}

// parsePolicy reads a document: an object from the CLI, JSON text from CloudTrail, or percent-encoded text from the API.
func parsePolicy(document record.Value) ([]statement, error) {
	if document = document.Decoded(); !document.IsObject() {
		text, err := url.PathUnescape(document.Text()) // Unlike a query, it keeps a plus sign.
		if document = record.String(text).Decoded(); err != nil || !document.IsObject() {
			return nil, errors.New("the policy document is not JSON")
		}
	}
	if !document.Has("Statement") {
		return nil, errors.New("the policy document has no Statement")
	}
	var statements []statement
	count := 0
	for i, item := range document.Get("Statement").Items() {
		if count += len(item.First("Action", "NotAction").Items()); count > maxActions {
			return nil, fmt.Errorf("the policy is over the limit of %d actions", maxActions)
		}
		s, err := parseStatement(item)
		if err != nil {
			return nil, fmt.Errorf("statement %d: %w", i+1, err)
		}
		statements = append(statements, s)
	}
	return statements, nil
}

var (
	actionSyntax   = regexp.MustCompile(`^(\*|[\w*?-]+:[\w*?.-]+)$`)
	policyVariable = regexp.MustCompile(`\$\{[^}]*\}|\?`)
)

func parseStatement(item record.Value) (statement, error) {
	effect := item.Get("Effect").Text()
	s := statement{deny: strings.EqualFold(effect, "Deny")}
	if !s.deny && !strings.EqualFold(effect, "Allow") {
		return s, errors.New("its Effect is neither Allow nor Deny")
	}
	if item.Has("Action") == item.Has("NotAction") {
		return s, errors.New("it needs one of Action and NotAction")
	}
	var names []string
	for _, action := range item.First("Action", "NotAction").Items() {
		name := strings.Join(strings.Fields(action.Text()), "")
		if len(name) > maxActionBytes || !actionSyntax.MatchString(name) {
			return s, fmt.Errorf("%s is not an action", record.Quote(name))
		}
		if name == "*:*" {
			name = "*"
		}
		names = append(names, spell(name))
	}
	if item.Has("NotAction") {
		s.actions = []grant{{within: []string{"*"}, except: names}}
	} else {
		for _, name := range names {
			s.actions = append(s.actions, grant{within: []string{name}})
		}
	}
	s.narrowed = true
	for _, resource := range item.Get("Resource").Items() {
		s.narrowed = s.narrowed && resource.Text() != model.Everything
		s.resources = append(s.resources, policyVariable.ReplaceAllString(resource.Text(), "*"))
	}
	if item.Has("NotResource") {
		s.resources = []string{model.Everything}
	}
	s.readCondition(item.Get("Condition"))
	return s, nil
}

func (s *statement) readCondition(condition record.Value) {
	tests, everywhere := 0, !s.narrowed
	condition.Each(func(operator string, keys record.Value) {
		keys.Each(func(key string, values record.Value) {
			tests, s.narrowed = tests+1, true
			if times := values.Items(); len(times) == 1 && strings.HasPrefix(operator, "DateLessThan") && strings.EqualFold(key, "aws:TokenIssueTime") {
				s.issuedBefore, _ = times[0].Time() // With a bad time it is just another condition.
				s.undated = s.issuedBefore.IsZero()
			}
		})
	})
	if tests != 1 || !everywhere {
		s.issuedBefore = time.Time{}
	}
}

// revokesSessions returns the time before which the statements shut out all sessions, if they do.
func revokesSessions(statements []statement) (cutoff time.Time) {
	for _, s := range statements {
		if s.deny && s.issuedBefore.After(cutoff) && slices.ContainsFunc(s.actions, func(g grant) bool { return g.String() == "*" }) {
			cutoff = s.issuedBefore
		}
	}
	return cutoff
}

// takesNoResource matches actions that IAM allows only on "*", which therefore says nothing of reach.
var takesNoResource = []string{
	"ec2:Describe*", "s3:ListAllMyBuckets", "sts:GetCallerIdentity", "sts:GetSessionToken", "ecr:GetAuthorizationToken",
	"secretsmanager:ListSecrets", "ssm:DescribeParameters", "lambda:ListFunctions", "dynamodb:ListTables", "kms:ListKeys", "kms:ListAliases",
	"cloudwatch:PutMetricData", "cloudwatch:ListMetrics", "xray:PutTraceSegments", "xray:PutTelemetryRecords", "tag:GetResources",
}

// access is what an identity's policies give.
type access struct{ permissions, resources []string }

// effective applies denials and a permissions boundary, which is nil if there is none. A Deny takes an action
// away only if it holds for every request.
func effective(identity, boundary []statement) (access, error) {
	limits, reach := ceilings(identity, boundary)
	given := access{permissions: []string{}, resources: []string{}}
	for _, s := range identity {
		if s.deny {
			continue
		}
		grants := s.actions
		for _, limit := range limits {
			if grants = intersectAll(grants, limit); len(grants)+len(given.permissions) > maxGrants {
				return access{}, fmt.Errorf("its policies combine into more than %d permissions", maxGrants)
			}
		}
		reaches := false
		for _, g := range grants {
			given.permissions = append(given.permissions, g.String())
			reaches = reaches || !slices.ContainsFunc(takesNoResource, g.inside)
		}
		if reaches {
			given.resources = append(given.resources, narrowResources(s.resources, reach)...)
		}
	}
	return access{model.Set(given.permissions), model.Set(given.resources)}, nil
}

// ceilings returns sets of grants, within each of which an action must lie, and the resources that the boundary allows.
func ceilings(identity, boundary []statement) (limits [][]grant, reach []string) {
	undenied := grant{within: []string{"*"}}
	for _, s := range slices.Concat(identity, boundary) {
		if !s.deny || s.narrowed {
			continue
		}
		for _, g := range s.actions {
			if len(g.except) == 0 {
				undenied.except = append(undenied.except, g.within...)
				continue
			}
			var spared []grant
			for _, name := range g.except {
				spared = append(spared, grant{within: []string{name}})
			}
			limits = append(limits, spared)
		}
	}
	if boundary == nil {
		return append(limits, []grant{undenied}), []string{model.Everything}
	}
	var allowed []grant
	for _, s := range boundary {
		if !s.deny {
			allowed, reach = append(allowed, s.actions...), append(reach, s.resources...)
		}
	}
	return append(limits, allowed, []grant{undenied}), reach
}

func intersectAll(grants, limit []grant) []grant {
	var kept []grant
	for _, g := range grants {
		cuts := limit
		// A grant that one entry allows whole is not also split by the others.
		if i := slices.IndexFunc(limit, func(l grant) bool { return l.includes(g) }); i >= 0 {
			cuts = limit[i : i+1]
		}
		for _, l := range cuts {
			if both, ok := g.intersect(l); ok {
				kept = append(kept, both)
			}
		}
		if len(kept) > maxGrants {
			break
		}
	}
	return kept
}

// narrowResources keeps a resource whole where a limit cuts it in a way that one pattern cannot spell.
func narrowResources(resources, limits []string) []string {
	var kept []string
	for _, resource := range resources {
		for _, limit := range limits {
			if route.Glob(resource, limit) {
				kept = append(kept, limit)
			} else if route.GlobsOverlap(resource, limit) {
				kept = append(kept, resource)
			}
		}
	}
	return kept
}
