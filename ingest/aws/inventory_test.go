package aws_test

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	gen "github.com/scopedrift/scopedrift/fixtures/awsgen"
	"github.com/scopedrift/scopedrift/internal/model"
)

func oneUser(account string) gen.IAM {
	return gen.IAM{Account: account, Users: []gen.User{{
		Name: "deploy-bot", Policies: gen.Policies{Inline: []gen.Statement{gen.Allow("s3:*")}},
		Keys: []gen.Key{{ID: gen.KeyID(1), Created: noon, LastUsed: noon.Add(time.Hour)}, {ID: gen.KeyID(2), Created: noon.Add(time.Minute), Inactive: true}},
	}}}
}

func shareAlias(a, b model.Token) bool {
	return slices.ContainsFunc(a.Aliases, func(alias string) bool { return slices.Contains(b.Aliases, alias) })
}

func TestKeyFilesJoin(t *testing.T) {
	iam := oneUser(account)
	for _, dir := range []string{"tokens/", "tokens/" + account + "/2026-11-30/", "tokens/202611301200/"} {
		keys, report := read(t, dir+"k.json", iam.AccessKeys()).Tokens(), read(t, dir+"r.csv", iam.CredentialReport()).Tokens()
		policies := read(t, dir+"d.json", iam.AuthorizationDetails()).Tokens()[0]
		for i, key := range keys {
			equal(t, dir+" id", key.ID, gen.KeyID(i+1))
			equal(t, dir+" has an account", key.Org != "", strings.Contains(dir, account))
			equal(t, dir+" states", []model.State{key.State, report[i].State}, slices.Repeat([]model.State{[]model.State{model.Live, model.Revoked}[i]}, 2))
			equal(t, dir+" joins its own row only", []bool{slices.Contains(key.Aliases, report[i].Alias), slices.Contains(key.Aliases, report[1-i].Alias)}, []bool{true, false})
			equal(t, dir+" gets the policies", shareAlias(policies, key) && shareAlias(policies, report[i]), true)
		}
		equal(t, "last use", []model.Moment{report[0].LastUsed, report[1].LastUsed, keys[0].LastUsed}, []model.Moment{model.At(noon.Add(time.Hour)), model.At(time.Time{}), {}})
	}
}

func TestAccountsStayApart(t *testing.T) {
	const other = "444455556666"
	key := read(t, account+"/k.json", oneUser(account).AccessKeys()).Tokens()[0]
	namesake := read(t, other+"/r.csv", oneUser(other).CredentialReport()).Tokens()[0]
	equal(t, "a namesake made in the same second joins", slices.Contains(key.Aliases, namesake.Alias), false)
	for _, path := range []string{"d.json", other + "/d.json"} {
		equal(t, "a namesake's policies apply", shareAlias(read(t, path, oneUser(other).AuthorizationDetails()).Tokens()[0], key), false)
	}
	two := gen.IAM{Users: []gen.User{oneUser("").Users[0], {Name: "dev-7", Keys: []gen.Key{{ID: gen.KeyID(3), Created: noon}}}}}
	equal(t, "listings of two users", len(read(t, "k.json", two.AccessKeys()).Pages), 2)
}

func TestCredentialReport(t *testing.T) {
	iam := oneUser(account)
	want := read(t, "r.csv", iam.CredentialReport()).Tokens()
	reply := read(t, "r.json", []byte(`{"Content":"`+base64.StdEncoding.EncodeToString(iam.CredentialReport())+`","ReportFormat":"text/csv","GeneratedTime":"2026-11-20T12:00:00+00:00"}`))
	equal(t, "inside the reply", reply.Tokens(), want)
	equal(t, "its time", reply.Pages[0].Taken, model.Taken{Time: noon, Precision: model.Exact})
	equal(t, "upper-case booleans", read(t, "r.csv", []byte(strings.ReplaceAll(string(iam.CredentialReport()), "true", "TRUE"))).Tokens(), want)

	iam.Users[0].Keys[1].Created = noon
	if twins := read(t, "r.csv", iam.CredentialReport()).Tokens(); twins[0].Alias == twins[1].Alias {
		t.Error("two keys made in one second were merged")
	}
	iam.Users[0].Keys = nil
	equal(t, "a user with no key is ignored", read(t, "r.csv", iam.CredentialReport()).Ignored, 1)
}

func TestLastUsedNamesItsKeyByFile(t *testing.T) {
	key := read(t, "k.json", oneUser(account).AccessKeys()).Tokens()
	got := read(t, gen.KeyID(2)+".json", []byte(`{"UserName":"deploy-bot","AccessKeyLastUsed":{"ServiceName":"N/A","Region":"N/A"}}`)).Tokens()[0]
	equal(t, "joins, and never used", []bool{shareAlias(got, key[0]), shareAlias(got, key[1]), got.LastUsed.Never()}, []bool{false, true, true})
}

func TestEffectivePermissions(t *testing.T) {
	type statements = []gen.Statement
	conditional := gen.Deny("s3:*")
	conditional.Condition = map[string]gen.Params{"Bool": {"aws:SecureTransport": "false"}}
	for name, c := range map[string]struct {
		identity, boundary statements
		want               string
	}{
		"nothing":             {nil, nil, " on "},
		"case":                {statements{gen.Allow("S3:GETOBJECT", "s3:list*")}, nil, "s3:GetObject s3:List* on *"},
		"deny removes":        {statements{gen.Allow("s3:GetObject").On("a"), gen.Allow("iam:GetUser"), gen.Deny("iam:*")}, nil, "s3:GetObject on a"},
		"deny narrows":        {statements{gen.Allow("s3:*"), gen.Deny("s3:Delete*", "iam:*")}, nil, "s3:*!s3:Delete* on *"},
		"conditional deny":    {statements{gen.Allow("s3:*"), conditional}, nil, "s3:* on *"},
		"deny on a resource":  {statements{gen.Allow("s3:*"), gen.Deny("s3:*").On("a")}, nil, "s3:* on *"},
		"NotAction":           {statements{gen.Allow("iam:*", "account:*").Inverted()}, nil, "*!account:*!iam:* on *"},
		"deny with NotAction": {statements{gen.Allow("*"), gen.Deny("s3:Get*").Inverted()}, nil, "s3:Get* on *"},
		"boundary":            {statements{gen.Allow("s3:*", "iam:*")}, statements{gen.Allow("s3:Get*", "ec2:*").On("b/*")}, "s3:Get* on b/*"},
		"boundary denies":     {statements{gen.Allow("s3:*")}, statements{gen.Allow("*"), gen.Deny("s3:Put*")}, "s3:*!s3:Put* on *"},
		"boundary crosses":    {statements{gen.Allow("s3:Get*")}, statements{gen.Allow("s3:*Object")}, "s3:*Object&s3:Get* on *"},
		"boundary alone":      {nil, statements{gen.Allow("*")}, " on "},
		"no resource to name": {statements{gen.Allow("ec2:DescribeVpcs"), gen.Allow("s3:GetObject").On("b/${aws:username}/x")}, nil, "ec2:DescribeVpcs s3:GetObject on b/*/x"},
	} {
		iam := gen.IAM{Roles: []gen.Role{{Name: "build", Policies: gen.Policies{Inline: c.identity}}}}
		if c.boundary != nil {
			iam.Managed, iam.Roles[0].Boundary = []gen.Managed{{Name: "b", Statements: c.boundary}}, "b"
		}
		role := read(t, "d.json", iam.AuthorizationDetails()).Tokens()[0]
		equal(t, name, strings.Join(role.Permissions, " ")+" on "+strings.Join(role.Resources, " "), c.want)
		equal(t, name+" is known", role.Permissions != nil, true)
	}
}

func TestAuthorizationDetails(t *testing.T) {
	iam := gen.IAM{
		Users: []gen.User{
			{Name: "dev-7", Groups: []string{"dev"}},
			{Name: "dev-8", Policies: gen.Policies{Inline: []gen.Statement{gen.Allow("s3:*")}, Attached: []string{"absent"}}},
		},
		Groups:  []gen.Group{{Name: "dev", Policies: gen.Policies{Inline: []gen.Statement{gen.Allow("sqs:*")}, Attached: []string{"m"}}}},
		Roles:   []gen.Role{{Name: "ci/build", Created: noon}, {Name: "aws-service-role/rds.amazonaws.com/ForRDS"}},
		Managed: []gen.Managed{{Name: "m", Statements: []gen.Statement{gen.Allow("sns:*")}}},
	}
	result := read(t, "d.json", iam.AuthorizationDetails())
	rows := result.Tokens()
	equal(t, "rows", len(rows), 3)
	equal(t, "through a group", rows[0].Permissions, []string{"sns:*", "sqs:*"})
	equal(t, "with a policy missing", rows[1].Permissions, nil)
	equal(t, "problems", len(result.Problems), 1)
	equal(t, "the role is the log's", rows[2].Ref, events(t, gen.Call(noon, gen.AsRole(account, "ci/build", ""), "s3:ListBuckets", nil))[0].Actor.Ref)
	equal(t, "never used", rows[2].LastUsed.Never(), true)

	document := url.PathEscape(`{"Statement":{"Effect":"Allow","Action":"s3:GetObject","Resource":"b/c++"}}`)
	fromAPI := read(t, "d.json", []byte(`{"RoleDetailList":[{"Arn":"arn:aws:iam::111122223333:role/r","AttachedManagedPolicies":[{"PolicyArn":"p"}]}],
		"Policies":[{"Arn":"p","PolicyVersionList":[{"IsDefaultVersion":true,"Document":"`+document+`"},
		{"IsDefaultVersion":false,"Document":{"Statement":{"Effect":"Allow","Action":"*","Resource":"*"}}}]}]}`)).Tokens()[0]
	equal(t, "the default version, percent-encoded", append(fromAPI.Permissions, fromAPI.Resources...), []string{"s3:GetObject", "b/c++"})
	equal(t, "last use", fromAPI.LastUsed.Known, false)
}
