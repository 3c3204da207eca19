package aws

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// detailsFormat reads get-account-authorization-details. The whole reply is one record, since its users and roles
// refer to its groups and policies.
var detailsFormat = ingest.Format{
	Name: "aws-authorization-details", Class: model.ClassInventory,
	Detect: func(rec record.Value) bool { return rec.HasAny("UserDetailList", "RoleDetailList", "GroupDetailList") },
	Open: func(source ingest.Source) ingest.RecordReader {
		return func(rec record.Value, out *ingest.Output) error {
			readDetails(rec, accountOf(source.Path), out)
			return nil
		}
	},
}

// details indexes a reply's managed policies by ARN and its groups by name.
type details struct {
	documents map[string]record.Value
	parsed    map[string][]statement
	groups    map[string]record.Value
}

func readDetails(rec record.Value, folder string, out *ingest.Output) {
	d := details{documents: map[string]record.Value{}, parsed: map[string][]statement{}, groups: map[string]record.Value{}}
	for _, policy := range rec.Get("Policies").Items() {
		for _, version := range policy.Get("PolicyVersionList").Items() {
			if id := version.Get("VersionId").Text(); version.Get("IsDefaultVersion").True() || id != "" && id == policy.Get("DefaultVersionId").Text() {
				d.documents[policy.Get("Arn").Text()] = version.Get("Document")
			}
		}
	}
	for _, group := range rec.Get("GroupDetailList").Items() {
		d.groups[group.Get("GroupName").Text()] = group
	}
	if rec.Get("IsTruncated").True() || !rec.First("Marker", "NextToken").Blank() {
		out.Incomplete()
	}
	for _, user := range rec.Get("UserDetailList").Items() {
		if t, name, ok := d.holder(user, "UserPolicyList", out); ok {
			t.Supplement, t.Aliases = model.ForEach, []string{userAlias(t.Org, name)}
			if folder != t.Org {
				t.Aliases = append(t.Aliases, userAlias("", name))
			}
			out.Token(model.Listing{Provider: Name, Org: t.Org, Kind: "user-policies"}, t)
		}
	}
	for _, role := range rec.Get("RoleDetailList").Items() {
		arn := role.Get("Arn").Text()
		// AWS owns a service-linked role's policy, so no finding about it could be acted on.
		if strings.Contains(arn, ":role/aws-service-role/") {
			continue
		}
		if t, name, ok := d.holder(role, "RolePolicyList", out); ok {
			t.Ref, t.Name, t.Owner, t.Bot = roleActor(arn).Ref, name, t.Org, true
			t.Aliases, t.Expires = []string{"role:" + name}, model.At(time.Time{})
			t.Created, t.LastUsed = out.Time("CreateDate", role.Get("CreateDate")), lastUsed(role.Get("RoleLastUsed"), out)
			out.Token(model.Listing{Provider: Name, Org: t.Org, Kind: "roles"}, t)
		}
	}
}

// holder starts the row of a user or role. If any of its policies cannot be read its permissions are unknown,
// since a partial list would pass for a small grant.
func (d *details) holder(entity record.Value, inlineKey string, out *ingest.Output) (t model.Token, name string, ok bool) {
	arn := entity.Get("Arn").Text()
	if t.Provider, t.Org = Name, arnPart(arn, arnAccount); t.Org == "" {
		out.Incomplete()
		out.Problem("a user or role", errors.New("it has no Arn"))
		return t, "", false
	}
	given, err := d.access(entity, inlineKey)
	out.Problem("the permission list of "+arn, err)
	t.Permissions, t.Resources = given.permissions, given.resources
	return t, lastSegment(arn), true
}

func (d *details) access(entity record.Value, inlineKey string) (access, error) {
	statements, err := d.policies(entity, inlineKey)
	if err != nil {
		return access{}, err
	}
	for _, name := range entity.Get("GroupList").Items() {
		group, ok := d.groups[name.Text()]
		if !ok {
			return access{}, notInFile("group " + name.Text())
		}
		inherited, err := d.policies(group, "GroupPolicyList")
		if err != nil {
			return access{}, err
		}
		statements = append(statements, inherited...)
	}
	var boundary []statement
	if arn := entity.Get("PermissionsBoundary", "PermissionsBoundaryArn").Text(); arn != "" {
		if boundary, err = d.managed(arn); err != nil {
			return access{}, err
		}
	}
	return effective(statements, boundary)
}

func (d *details) policies(entity record.Value, inlineKey string) ([]statement, error) {
	var all []statement
	for _, policy := range entity.Get(inlineKey).Items() {
		statements, err := parsePolicy(policy.Get("PolicyDocument"))
		if err != nil {
			return nil, fmt.Errorf("policy %s: %w", policy.Get("PolicyName").Text(), err)
		}
		all = append(all, statements...)
	}
	for _, policy := range entity.Get("AttachedManagedPolicies").Items() {
		statements, err := d.managed(policy.Get("PolicyArn").Text())
		if err != nil {
			return nil, err
		}
		all = append(all, statements...)
	}
	return all, nil
}

func (d *details) managed(arn string) ([]statement, error) {
	document, listed := d.documents[arn]
	switch {
	case d.parsed[arn] != nil:
		return d.parsed[arn], nil
	case !listed && isAdministrator(arn):
		return administrator, nil
	case !listed:
		return nil, notInFile("policy " + arn)
	}
	statements, err := parsePolicy(document)
	if err != nil {
		return nil, fmt.Errorf("policy %s: %w", arn, err)
	}
	d.parsed[arn] = append([]statement{}, statements...) // An empty boundary allows nothing, unlike no boundary.
	return d.parsed[arn], nil
}

func notInFile(what string) error {
	return fmt.Errorf("%s is not in the file: export the details again with no --filter or --max-items", what)
}
