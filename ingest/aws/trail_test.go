package aws_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	gen "github.com/scopedrift/scopedrift/fixtures/awsgen"
	"github.com/scopedrift/scopedrift/ingest/aws"
	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/internal/model"
)

const account = gen.Account

var (
	noon     = time.Date(2026, 11, 20, 12, 0, 0, 0, time.UTC)
	bot      = gen.AsUser(account, "deploy-bot", gen.KeyID(1))
	admin    = gen.AsUser(account, "admin-1", gen.KeyID(9))
	provider = aws.New()
)

func read(t *testing.T, path string, data []byte) *ingesttest.Result {
	t.Helper()
	return ingesttest.Read(t, path, data, aws.Formats(), provider)
}

func events(t *testing.T, records ...gen.Record) []model.Event {
	t.Helper()
	result := read(t, "trail.json", gen.Trail(records...))
	if result.Status != model.Read || len(result.Problems) > 0 {
		t.Fatalf("%+v", result.Input)
	}
	return result.Events
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func encoded[T any](t *testing.T, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryContainerGivesTheSameEvents(t *testing.T) {
	r := gen.AssumeRole(noon, bot, gen.RoleARN(account, "ci/build"), gen.SessionID(1), time.Hour)
	want, one := events(t, r), encoded(t, r)
	for name, text := range map[string]string{
		"lookup-events": string(gen.LookupEvents(r)),
		"token first":   `{"NextToken":"x",` + string(gen.LookupEvents(r)[1:]),
		"array":         "[" + one + "]",
		"lines":         one + "\n",
		"EventBridge":   `{"version":"0","detail-type":"AWS API Call via CloudTrail","detail":` + one + "}",
	} {
		equal(t, name, read(t, "a.json", []byte(text)).Events, want)
	}
}

func TestWhatIsNoCall(t *testing.T) {
	insight := read(t, "i.json", []byte(`{"Records":[{"eventTime":"2026-11-20T12:00:00Z","eventID":"1","eventType":"AwsCloudTrailInsight","insightDetails":{}}]}`))
	equal(t, "insight", fmt.Sprint(insight.Status, insight.Ignored), "read1")
	digest := read(t, "d.json", []byte(`{"awsAccountId":"1","digestStartTime":"2026-11-20T12:00:00Z","digestS3Object":"x","logFiles":[]}`))
	equal(t, "digest", digest.Status, model.Skipped)
	notice := read(t, "n.json", []byte(`{"Records":[{"eventSource":"aws:s3","eventName":"ObjectCreated:Put","userIdentity":{}}]}`))
	equal(t, "a bucket notification's format", notice.Format, "")

	good := encoded(t, gen.Call(noon, bot, "s3:ListBuckets", nil))
	mixed := read(t, "m.json", []byte(`{"Records":[`+good+`,`+strings.Replace(good, "2026-11-20T", "soon", 1)+`,`+good+`]}`))
	equal(t, "loaded and rejected", []int64{mixed.Loaded, mixed.Rejected}, []int64{2, 1})
}

func TestCallers(t *testing.T) {
	noIssuer := gen.AsRole(account, "ci/Build", gen.SessionID(2))
	noIssuer.SessionContext = nil
	federated := gen.Identity{Type: "FederatedUser", Account: account, AccessKeyID: gen.SessionID(3), SessionContext: &gen.SessionContext{Issuer: bot}}
	for want, caller := range map[string]gen.Identity{
		"key|AKIA000000001EXAMPLE||deploy-bot|": bot,
		"service|arn:aws:iam::111122223333:role/ci/Build|iam-role:111122223333/build|111122223333|ASIA000000002EXAMPLE": gen.AsRole(account, "ci/Build", gen.SessionID(2)),
		"service||iam-role:111122223333/build|111122223333|ASIA000000002EXAMPLE":                                        noIssuer,
		"session|111122223333:user/deploy-bot||deploy-bot|ASIA000000004EXAMPLE":                                         gen.AsUser(account, "deploy-bot", gen.SessionID(4)),
		"session|444455556666:user/deploy-bot||deploy-bot|":                                                             gen.AsUser("444455556666", "deploy-bot", ""),
		"session|111122223333:user/deploy-bot||deploy-bot|ASIA000000003EXAMPLE":                                         federated,
		"key|AKIA000000005EXAMPLE||<root_account>|":                                                                     {Type: "Root", UserName: "acme", AccessKeyID: gen.KeyID(5)},
		"|||ec2.amazonaws.com|": {Type: "AWSService", InvokedBy: "ec2.amazonaws.com"},
		"|||444455556666|":      {Type: "AWSAccount", Account: "444455556666"},
	} {
		e := events(t, gen.Call(noon, caller, "s3:ListBuckets", nil))[0]
		equal(t, caller.Type, strings.Join([]string{e.Actor.Type, e.Actor.ID, e.Actor.Alias, e.Actor.Principal, e.Session}, "|"), want)
		equal(t, caller.Type+" is indirect", e.Call.Flags.Has(model.Indirect), caller.InvokedBy != "")
	}
}

func TestActionsAndResources(t *testing.T) {
	const here = ":us-east-1:" + account + ":"
	for _, c := range []struct {
		call   string
		params gen.Params
		want   string
	}{
		{"s3:HeadObject", gen.Params{"bucketName": "b", "key": "a/1.txt"}, "s3:GetObject arn:aws:s3:::b /a/1.txt"},
		{"s3:ListObjectsV2", gen.Params{"bucketName": "b"}, "s3:ListBucket arn:aws:s3:::b"},
		{"s3:DeleteBucketCors", nil, "s3:PutBucketCORS"},
		{"lambda:GetFunction20150331v2", gen.Params{"functionName": "f"}, "lambda:GetFunction arn:aws:lambda" + here + "function:f"},
		{"cloudfront:CreateDistribution2015_07_27", nil, "cloudfront:CreateDistribution"},
		{"ec2:Describe2020Things", nil, "ec2:Describe2020Things"},
		{"monitoring:DescribeAlarms", nil, "cloudwatch:DescribeAlarms"},
		{"ec2:GetPasswordData", gen.Params{"instanceId": "i-1"}, "ec2:GetPasswordData arn:aws:ec2" + here + "instance /i-1"},
		{"ssm:GetParameter", gen.Params{"name": "/a/b/c"}, "ssm:GetParameter arn:aws:ssm" + here + "parameter/a/b/c"},
		{"ssm:GetDocument", gen.Params{"name": "d"}, "ssm:GetDocument"},
		{"sqs:SendMessageBatch", gen.Params{"queueUrl": "https://sqs.us-east-1.amazonaws.com/" + account + "/q"}, "sqs:SendMessage arn:aws:sqs" + here + "q"},
	} {
		e := events(t, gen.Call(noon, bot, c.call, c.params))[0]
		equal(t, c.call, strings.TrimSpace(e.Call.Action+" "+e.Call.Resource+" "+e.Args), c.want)
	}

	several := gen.Call(noon, bot, "ssm:GetParameters", nil)
	several.Resources = []gen.Resource{{ARN: "arn:aws:ssm" + here + "parameter/a"}, {ARN: "arn:aws:ssm" + here + "parameter/b"}}
	got := events(t, several)
	equal(t, "flags of two resources", []model.Flags{got[0].Call.Flags, got[1].Call.Flags}, []model.Flags{0, model.Continued})
	equal(t, "a data event's log", events(t, gen.Call(noon, bot, "s3:GetObject", nil).AsData())[0].Call.Log, model.LogAudit)
}

func TestOutcomes(t *testing.T) {
	for code, want := range map[string]model.Call{
		"AccessDeniedException":        {Outcome: model.Denied},
		"Client.UnauthorizedOperation": {Outcome: model.Denied},
		"InvalidClientTokenId":         {Outcome: model.Unauthenticated},
		"ThrottlingException":          {Outcome: model.Failed, Flags: model.RateLimited},
		"Client.DryRunOperation":       {Outcome: model.Failed, Flags: model.Authorized},
		"NoSuchBucketPolicy":           {Outcome: model.NotFound, Flags: model.Authorized},
		"ValidationException":          {Outcome: model.Failed},
	} {
		e := events(t, gen.Call(noon, bot, "ec2:RunInstances", nil).Failing(code))[0]
		equal(t, code, model.Call{Outcome: e.Call.Outcome, Flags: e.Call.Flags}, want)
		equal(t, code+" keeps the address", e.Detail.SourceIP != "", want.Outcome == model.Unauthenticated)
	}
	r := gen.Call(noon, bot, "lambda:CreateFunction20150331", nil).Failing("AccessDenied")
	r.ErrorMessage = "User: x is not authorized to perform: iam:PassRole on resource: y"
	equal(t, "the lacking action", events(t, r)[0].Call.Permission, "iam:PassRole")
}

func TestSessionsNameTheirParent(t *testing.T) {
	first, second := gen.AsRole(account, "ci/build", gen.SessionID(1)), gen.AsRole(account, "release", gen.SessionID(2))
	records := []gen.Record{
		gen.AssumeRole(noon, bot, gen.RoleARN(account, "ci/build"), gen.SessionID(1), time.Hour),
		gen.AssumeRole(noon, first, gen.RoleARN(account, "release"), gen.SessionID(2), time.Hour),
		gen.GetSessionToken(noon, bot, gen.SessionID(3), 12*time.Hour),
		gen.Call(noon, second, "s3:ListBuckets", nil),
		gen.Call(noon, gen.AsUser(account, "deploy-bot", gen.SessionID(3)), "s3:ListBuckets", nil),
	}
	got := events(t, records...)
	key, role, chained, user := got[0], got[1], got[3], got[5]
	equal(t, "a role session", role.Detail, model.Detail{Parent: key.Actor.Ref, ExpiresAt: noon.Add(time.Hour)})
	equal(t, "a chained session", chained.Detail, model.Detail{Parent: role.Actor.Ref, ParentSession: role.Session, ExpiresAt: noon.Add(time.Hour)})
	equal(t, "a user session", user.Detail, model.Detail{Parent: key.Actor.Ref, ExpiresAt: noon.Add(12 * time.Hour)})
	for i, issued := range []model.Event{chained, user} {
		equal(t, "the session's caller", got[6+i].Actor, issued.Actor)
		equal(t, "the session", got[6+i].Session, issued.Session)
	}
	if !bytes.Contains(gen.Trail(records...), []byte(gen.SessionToken)) || strings.Contains(encoded(t, got), gen.SessionToken) {
		t.Error("the session token must be in the log and not in the events")
	}
}

func TestLifecycle(t *testing.T) {
	key, user, role := gen.KeyID(1), gen.Params{"userName": "deploy-bot"}, gen.Params{"roleName": "build"}
	trail := "arn:aws:cloudtrail:us-east-1:" + account + ":trail/main"
	scoped := gen.Deny("*").On("arn:aws:s3:::b")
	scoped.Condition = map[string]gen.Params{"DateLessThan": {"aws:TokenIssueTime": "2026-11-20T12:00:00Z"}}
	for _, c := range []struct {
		record gen.Record
		want   string
	}{
		{gen.CreateAccessKey(noon, admin, "deploy-bot", key), "issued ok " + key + " deploy-bot"},
		{gen.DeleteAccessKey(noon, admin, "deploy-bot", key), "revoked ok " + key + " deploy-bot"},
		{gen.DeleteAccessKey(noon, bot, "", key), "revoked ok " + key + " deploy-bot"},
		{gen.DeleteAccessKey(noon, admin, "deploy-bot", key).Failing("AccessDenied"), "revoked denied " + key + " deploy-bot"},
		{gen.Call(noon, admin, "iam:DeleteAccessKey", nil).Failing("AccessDenied"), ""},
		{gen.UpdateAccessKey(noon, admin, "deploy-bot", key, "Inactive"), "revoked ok " + key + " deploy-bot"},
		{gen.UpdateAccessKey(noon, admin, "deploy-bot", key, "Active"), "restored ok " + key + " deploy-bot"},
		{gen.UpdateAccessKey(noon, admin, "deploy-bot", key, "Active").Failing("AccessDenied"), ""},
		{gen.Call(noon, admin, "iam:DeleteUser", user), "disabled ok deploy-bot here"},
		{gen.Call(noon, admin, "iam:DeleteUser", user).Failing("DeleteConflict"), ""},
		{gen.Call(noon, admin, "iam:CreateUser", user), "enabled ok deploy-bot here"},
		{gen.Call(noon, admin, "iam:DeleteRole", role), "revoked ok 111122223333/build 111122223333"},
		{gen.RevokeSessions(noon, admin, "build"), "revoked ok 111122223333/build 111122223333 12:00PM"},
		{gen.PutRolePolicy(noon, admin, "build", "p", scoped), ""},
		{gen.PutRolePolicy(noon, admin, "build", "p", gen.Allow("S3:getobject")), "granted ok 111122223333/build 111122223333 s3:GetObject"},
		{gen.PutRolePolicy(noon, admin, "build", "p", gen.Allow("s3:*")).Failing("AccessDenied"), ""},
		{gen.Call(noon, admin, "iam:AttachUserPolicy", gen.Params{"userName": "dev-7", "policyArn": "arn:aws:iam::aws:policy/AdministratorAccess"}), "granted ok dev-7 * here"},
		{gen.Call(noon, admin, "cloudtrail:StopLogging", gen.Params{"name": "main"}), "log_stopped ok " + trail},
		{gen.Call(noon, admin, "cloudtrail:StartLogging", gen.Params{"name": trail}), "log_started ok " + trail},
		{gen.Call(noon, admin, "cloudtrail:StopLogging", gen.Params{"name": "main"}).Failing("TrailNotFoundException"), ""},
	} {
		var words []string
		for _, e := range events(t, c.record)[1:] {
			words = append(words, e.Call.Kind.String(), string(e.Call.Outcome), e.Actor.Label(), e.Actor.Principal, e.Call.Resource)
			if words = append(words, e.Detail.Permissions...); e.Call.Flags.Has(model.OrgOnly) {
				words = append(words, "here")
			}
			if !e.Detail.IssuedBefore.IsZero() {
				words = append(words, e.Detail.IssuedBefore.Format(time.Kitchen))
			}
		}
		equal(t, c.record.Name+" "+c.record.ErrorCode, strings.Join(strings.Fields(strings.Join(words, " ")), " "), c.want)
	}
}

func TestConsoleExport(t *testing.T) {
	got := read(t, "event_history.csv", []byte(`User name,AWS access key,Event time,Event source,Event name,Error code,Resources,Event ID,Recipient Account Id
deploy-bot,AKIA000000001EXAMPLE,2026-11-20T12:00:00Z,s3.amazonaws.com,GetBucketEncryption,AccessDenied,"[{""resourceType"":""AWS::S3::Bucket"",""resourceName"":""b""}]",e1,11122223333
deploy-bot,ASIA000000001EXAMPLE,2026-11-20T12:00:00Z,iam.amazonaws.com,ListUsers,,[],e2,111122223333
`)).Events
	equal(t, "a key's call", got[0].Call, model.Call{
		Log: model.LogAudit, Org: "011122223333", Action: "s3:GetEncryptionConfiguration", Resource: "arn:aws:s3:::b",
		Outcome: model.Denied, Error: "AccessDenied", Flags: model.Echo,
	})
	equal(t, "the key", got[0].Actor.ID, gen.KeyID(1))
	equal(t, "a session named like a user", got[1].Actor, model.Actor{Ref: model.Ref{Provider: "aws"}})

	bare := read(t, "e.csv", []byte("Event name,Event time,User name,Event source\nListUsers,2026-11-20T12:00:00Z,dev-7,iam.amazonaws.com\n"))
	equal(t, "with no error column", bare.Events[0].Call.Outcome, model.Unknown)
}
