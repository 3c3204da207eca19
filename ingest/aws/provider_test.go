package aws_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/internal/model"
)

func TestSpelling(t *testing.T) {
	for typed, want := range map[string]string{
		"S3:getobject": "s3:GetObject", "s3:ListBuckets": "s3:ListAllMyBuckets", "iam:put*policy": "iam:Put*Policy",
		"*:delete*": "*:Delete*", "*": "*", "newservice:DoThing": "newservice:DoThing",
	} {
		equal(t, typed, provider.Action(typed), want)
	}
	equal(t, "a permission is not renamed", provider.Permission("s3:ListBuckets"), "s3:ListBuckets")
	equal(t, "a narrowed wildcard", provider.Permission("S3:*!s3:delete*"), "s3:*!s3:Delete*")
}

func TestNeeds(t *testing.T) {
	for action, want := range map[string]model.Need{
		"sts:GetCallerIdentity":         {Free: true},
		"s3:PutObject":                  {Permissions: []string{"s3:PutObject"}, Write: true, Anywhere: true},
		"s3:Get*":                       {Permissions: []string{"s3:Get*"}, Anywhere: true},
		"secretsmanager:GetSecretValue": {Permissions: []string{"secretsmanager:GetSecretValue"}, Secret: true, Anywhere: true},
		"kms:ReEncrypt":                 {Permissions: []string{"kms:ReEncryptFrom", "kms:ReEncryptTo"}, All: true, Write: true, Anywhere: true},
		"newservice:GetThing":           {Anywhere: true},
		"ec2:DescribeInstances":         {Permissions: []string{"ec2:DescribeInstances"}},
	} {
		equal(t, action, provider.Needs(&model.Call{Action: action}), want)
	}
}

func TestIncludes(t *testing.T) {
	for pair, want := range map[string]bool{
		"s3:* S3:getobject": true, "s3:Get* s3:*": false, "s3:Get?bject s3:GetObject": true, "s3:Get? s3:Get*": false,
		"s3:* s3-outposts:GetObject": false, "*!iam:* iam:GetUser": false, "*!iam:* s3:*": true, "*!iam:Get* iam:*": false,
		"* *!iam:*": true, "*!iam:* *": false, "*!iam:* *!iam:*!s3:*": true, "s3:Get* s3:*Object&s3:Get*": true,
		"s3:*Object&s3:Get* s3:PutObject": false,
	} {
		held, permission, _ := strings.Cut(pair, " ")
		equal(t, pair, provider.Includes(held, permission), want)
	}
}

func TestHidden(t *testing.T) {
	for name, want := range map[string]bool{
		"s3:GetObject": true, "s3:*Object": true, "iam:PassRole": true, "sqs:GetQueueUrl": true, "logs:PutLogEvents": true,
		"lambda:InvokeFunction": true, "ssmmessages:*": true, "newservice:*": true, "ec2:InjectApiError": true,
		"s3:*": false, "*": false, "*!iam:*": false, "s3:GetBucketPolicy": false, "s3:ListAllMyBuckets": false,
		"iam:CreateUser": false, "bedrock:InvokeModel": false, "sts:AssumeRole": false,
	} {
		equal(t, name, provider.Grant(name).Hidden != "", want)
	}
	equal(t, "implied", []bool{provider.Grant("sts:GetCallerIdentity").Implied, provider.Grant("sts:*").Implied}, []bool{true, false})
}

func TestReduce(t *testing.T) {
	for _, c := range []struct{ held, needed, want string }{
		{"iam:Get*", "iam:GetUser iam:GetRole", "iam:GetRole iam:GetUser"},
		{"s3:Get*", "s3:GetBucketPolicy", "s3:GetBucketPolicy s3:GetObject*"},
		{"s3:Get*", "", "s3:GetObject*"},
		{"lambda:*", "lambda:GetFunction", "lambda:GetFunction lambda:Invoke* lambda:Tag*"},
		{"s3:GetObject*", "s3:GetObject", "s3:GetObject*"},
		{"iam:GetUser", "iam:GetUser", "iam:GetUser"},
		{"iam:GetUser*", "iam:GetUser iam:GetUserPolicy", "iam:GetUser*"},
	} {
		equal(t, c.held, strings.Join(provider.Reduce(c.held, strings.Fields(c.needed)), " "), c.want)
	}
	for _, held := range []string{"*", "s3:*", "*!iam:*!s3:GetObjectAcl", "s3:*!s3:Delete*"} {
		reduced := provider.Reduce(held, []string{"s3:GetBucketPolicy"})
		if i := slices.IndexFunc(reduced, func(p string) bool { return !provider.Includes(held, p) || p[0] == '*' || strings.ContainsAny(p, "!&") }); i >= 0 {
			t.Errorf("%s was reduced to %s, which it does not hold or no policy can", held, reduced[i])
		}
		for action, want := range map[string]bool{"s3:GetBucketPolicy": true, "s3:GetObject": true, "s3:ListBucket": true, "s3:PutBucketPolicy": false} {
			equal(t, held+" keeps "+action, model.Holds(provider, reduced, action), want)
		}
	}
}

func TestNeighbours(t *testing.T) {
	equal(t, "beside a read", provider.Neighbours(&model.Call{Action: "glue:GetTable"}), []model.CallPattern{{Action: "glue:Delete*"}})
	equal(t, "beside itself", provider.Neighbours(&model.Call{Action: "secretsmanager:DeleteSecret"}), []model.CallPattern{{Action: "secretsmanager:PutResourcePolicy"}})
}

func TestPolicy(t *testing.T) {
	var calls []model.DeclaredCall
	for _, short := range []string{"s3:HeadObject s3://b/*", "s3:GetObject s3://b/*", "sts:GetCallerIdentity", "ec2:DescribeVpcs"} {
		var call model.DeclaredCall
		if err := call.UnmarshalShort(short); err != nil {
			t.Fatal(err)
		}
		calls = append(calls, call)
	}
	equal(t, "policy", strings.Join(strings.Fields(provider.(model.PolicyWriter).Policy(calls)), ""), `{"Version":"2012-10-17","Statement":[`+
		`{"Effect":"Allow","Action":["ec2:DescribeVpcs"],"Resource":"*"},{"Effect":"Allow","Action":["s3:GetObject"],"Resource":"arn:aws:s3:::b/*"}]}`)
}
