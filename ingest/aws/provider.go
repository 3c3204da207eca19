// Package aws reads CloudTrail and IAM's inventories, and explains IAM actions.
//
// There are three kinds of credential: an access key; a role, to which its sessions roll up; and an IAM user's
// temporary sessions taken together. The last is kept apart from the user's keys because most such sessions
// (the console's, and those in which a service acts for the user) come from no key that the log names.
package aws

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/neutral"
	"github.com/scopedrift/scopedrift/internal/model"
)

// Name is the provider's name in events and registers.
const Name = "aws"

// Formats are the CloudTrail and IAM formats.
func Formats() []ingest.Format {
	return []ingest.Format{trailFormat, consoleFormat, reportFormat, keysFormat, lastUsedFormat, detailsFormat, policyFormat}
}

// New returns the AWS provider, which is also a model.PolicyWriter.
func New() model.Provider { return &provider{Provider: neutral.Provider{Name: Name}} }

type provider struct {
	neutral.Provider
	// grants remembers each model.Grant by name: describing a wildcard walks the catalog.
	grants sync.Map
}

var (
	_ model.PolicyWriter  = (*provider)(nil)
	_ model.PartialLogger = (*provider)(nil)
	_ model.Container     = (*provider)(nil)
)

func (*provider) Traits() model.Traits {
	return model.Traits{
		Name: Name, Title: "AWS", Grace: 5 * time.Minute, CacheTime: 4 * time.Hour, OwnerGrants: true,
		LogAdvice:       "add the files of a CloudTrail trail that logs read and write management events in all regions",
		InventoryAdvice: "add the output of aws iam get-credential-report, list-access-keys and get-account-authorization-details",
		ReachAdvice:     "add the whole output of aws iam get-account-authorization-details",
		SessionAdvice:   "deny its role or user everything with an earlier aws:TokenIssueTime, as \"Revoke active sessions\" in the IAM console does",
	}
}

// Action also accepts an operation's name for its action: s3:ListBuckets for s3:ListAllMyBuckets.
func (*provider) Action(name string) string {
	service, operation, qualified := strings.Cut(strings.TrimSpace(name), ":")
	if !qualified {
		return service
	}
	return actionOf(service, operation)
}

func (*provider) Permission(name string) string {
	g := parseGrant(strings.Join(strings.Fields(name), ""))
	return grant{within: spellAll(g.within), except: spellAll(g.except)}.String()
}

func spellAll(names []string) []string {
	for i, name := range names {
		names[i] = spell(name)
	}
	return names
}

// Resource also accepts s3://bucket/key.
func (*provider) Resource(name string) string {
	if object, ok := strings.CutPrefix(name, "s3://"); ok {
		return "arn:aws:s3:::" + object
	}
	return name
}

// Whole takes for one resource a bucket's objects, one name in any region, and a secret with its random suffix.
func (*provider) Whole(resource string) string {
	whole, _ := splitARN(resource)
	fields := strings.SplitN(whole, ":", arnResource+1)
	if len(fields) <= arnResource {
		return whole
	}
	fields[arnRegion] = ""
	if name := strings.TrimSuffix(fields[arnResource], "*"); fields[arnService] == "secretsmanager" && strings.TrimRight(name, ":/") == name && name != "" {
		fields[arnResource] = strings.TrimSuffix(name, "-")
	}
	return strings.Join(fields, ":")
}

var (
	freeActions = []string{"sts:GetCallerIdentity", "sts:GetSessionToken", "dynamodb:DescribeEndpoints", "signin:*"}
	readVerbs   = []string{
		"Get", "List", "Describe", "Head", "Search", "Lookup", "Query", "Scan", "Select", "View", "Read", "Filter", "Check",
		"BatchGet", "BatchDescribe", "BatchCheck", "Decrypt", "Download", "Estimate", "Validate", "Verify", "Simulate",
		"Retrieve", "PartiQLSelect", "GET", "AssumeRole",
	}
	secretActions = []string{
		"secretsmanager:GetSecretValue", "secretsmanager:BatchGetSecretValue", "ssm:GetParameter", "ssm:GetParameters",
		"ssm:GetParametersByPath", "ssm:GetParameterHistory", "kms:Decrypt", "ec2:GetPasswordData", "redshift:GetClusterCredentials",
	}
)

func (*provider) Needs(call *model.Call) model.Need {
	action := call.Action
	if action == "" {
		return model.Need{}
	}
	if anyCovers(freeActions, action) {
		return model.Need{Free: true}
	}
	_, operation, _ := strings.Cut(action, ":")
	need := model.Need{
		Write:    !slices.ContainsFunc(readVerbs, func(verb string) bool { return strings.HasPrefix(operation, verb) }),
		Secret:   slices.ContainsFunc(secretActions, func(secret string) bool { return covers(action, secret) }),
		Anywhere: !anyCovers(takesNoResource, action),
	}
	key := strings.ToLower(action)
	if known, ok := actions().byName[key]; ok || isWildcard(action) {
		need.Permissions = []string{cmp.Or(known.name, action)}
	} else {
		need.Permissions, need.All = slices.Clone(actions().operations[key]), key == "kms:reencrypt"
	}
	return need
}

func (p *provider) Grant(name string) model.Grant {
	if known, ok := p.grants.Load(name); ok {
		return known.(model.Grant)
	}
	g := parseGrant(name)
	described := model.Grant{Implied: !isWildcard(name) && anyCovers(freeActions, name), Hidden: hidden(g)}
	if isWildcard(name) {
		described.Opens = "every action that matches " + strings.Join(g.within, " and ")
		if g.within[0] == "*" {
			described.Opens = "every action of every service"
		}
		if len(g.except) > 0 {
			described.Opens += ", except " + strings.Join(g.except, ", ")
		}
	}
	p.grants.Store(name, described)
	return described
}

func (*provider) Includes(held, permission string) bool {
	if !isCompound(held) && !isCompound(permission) {
		return covers(held, permission)
	}
	return parseGrant(held).includes(parseGrant(permission))
}

// Reduce keeps the part of a wildcard that the log cannot show, so it returns something for s3:* even when
// nothing is needed.
func (p *provider) Reduce(held string, needed []string) []string {
	g := parseGrant(held)
	if p.Grant(held).Hidden != "" {
		return []string{held}
	}
	var services []string
	for _, permission := range needed {
		service, _, _ := strings.Cut(permission, ":")
		services = append(services, service)
	}
	least := model.Least(p, slices.Concat(needed, unobservablePart(g, model.Set(services))))
	// Spelling out a wildcard whose every action is kept would take nothing away.
	if known := g.known(); len(known) > 0 && !slices.ContainsFunc(known, func(a knownAction) bool { return !anyCovers(least, a.name) }) {
		return []string{held}
	}
	return least
}

// dangerous lists, by service, the actions that destroy data or hand out access.
var dangerous = map[string]string{
	"s3":             "DeleteBucket PutBucketPolicy PutBucketAcl PutBucketPublicAccessBlock",
	"iam":            "CreateAccessKey CreateLoginProfile Attach*Policy Put*Policy CreatePolicyVersion UpdateAssumeRolePolicy",
	"ec2":            "TerminateInstances AuthorizeSecurityGroupIngress ModifySnapshotAttribute ModifyImageAttribute",
	"lambda":         "DeleteFunction AddPermission CreateFunctionUrlConfig",
	"dynamodb":       "DeleteTable ExportTableToPointInTime",
	"kms":            "ScheduleKeyDeletion DisableKey PutKeyPolicy",
	"secretsmanager": "DeleteSecret PutResourcePolicy",
	"ssm":            "DeleteParameter* SendCommand StartSession",
	"rds":            "DeleteDBInstance DeleteDBCluster ModifyDBSnapshotAttribute",
	"ecr":            "DeleteRepository SetRepositoryPolicy",
	"sqs":            "DeleteQueue PurgeQueue AddPermission",
	"sns":            "DeleteTopic AddPermission",
	"cloudtrail":     "StopLogging DeleteTrail UpdateTrail PutEventSelectors",
}

func (*provider) Neighbours(call *model.Call) []model.CallPattern {
	service, _, qualified := strings.Cut(call.Action, ":")
	if !qualified {
		return nil
	}
	var patterns []model.CallPattern
	for name := range strings.FieldsSeq(cmp.Or(dangerous[service], "Delete*")) {
		if action := service + ":" + name; !overlap(action, call.Action) && len(actions().matching(action)) > 0 {
			patterns = append(patterns, model.CallPattern{Action: action})
		}
	}
	return patterns
}

// Policy writes an identity policy with one statement for each resource.
func (p *provider) Policy(calls []model.DeclaredCall) string {
	byResource := map[string][]string{}
	for _, call := range calls {
		permissions := call.Permissions
		if len(permissions) == 0 {
			permissions = p.Needs(&model.Call{Action: p.Action(call.Action)}).Permissions
		}
		resource := p.Resource(cmp.Or(call.Resource, model.Everything))
		for _, permission := range permissions {
			byResource[resource] = append(byResource[resource], p.Permission(permission))
		}
	}
	type allow struct {
		Effect   string
		Action   []string
		Resource string
	}
	document := struct {
		Version   string
		Statement []allow
	}{Version: "2012-10-17", Statement: []allow{}}
	for _, resource := range slices.Sorted(maps.Keys(byResource)) {
		document.Statement = append(document.Statement, allow{"Allow", model.Least(p, byResource[resource]), resource})
	}
	text, _ := json.MarshalIndent(document, "", "  ") // Strings always encode.
	return string(text) + "\n"
}
