package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/fixtures/awsgen"
	"github.com/scopedrift/scopedrift/fixtures/gitlabgen"
	"github.com/scopedrift/scopedrift/internal/model"
)

func TestOnlyAGitLabListingThatShouldHoldATokenShowsItGone(t *testing.T) {
	t.Parallel()
	token := func(id, user int64) gitlabgen.Token {
		return gitlabgen.Token{ID: id, Name: fmt.Sprint("t", id), User: gitlabgen.User{ID: user}, Scopes: []string{"api"}, LastUsed: end.AddDate(0, 0, -20)}
	}
	all := []gitlabgen.Token{token(1, 7), token(2, 7), token(3, 7), token(4, 8)}
	for name, c := range map[string]struct {
		earlier, later []byte
		want           string
	}{
		"a reply to /self":    {gitlabgen.Page(all[:2]...), gitlabgen.Lines(all[0]), "1 live, 2 live"},
		"one user's own list": {gitlabgen.Page(all...), gitlabgen.Page(all[:2]...), "1 live, 2 live, 3 gone, 4 live"},
		"the instance's list": {gitlabgen.Page(all...), gitlabgen.Page(all[1:]...), "1 gone, 2 live, 3 live, 4 live"},
	} {
		t.Run(name, func(t *testing.T) {
			wantStates(t, exports{"2026-11-20.json": c.earlier, "2026-11-30.json": c.later}.report(t), c.want)
		})
	}
}

func TestCredentialReportShowsAUsersLastKeyGone(t *testing.T) {
	t.Parallel()
	user := func(n int) awsgen.User {
		return awsgen.User{Name: fmt.Sprint("ci-", n), Keys: []awsgen.Key{{ID: awsgen.KeyID(n), Created: end.AddDate(-1, 0, 0), LastUsed: end.AddDate(0, 0, -20)}}}
	}
	before, after := awsgen.IAM{Users: []awsgen.User{user(1), user(2)}}, awsgen.IAM{Users: []awsgen.User{user(1), {Name: "ci-2"}}}
	wantStates(t, exports{
		"2026-11-20/keys.json": before.AccessKeys(), "2026-11-20/report.csv": before.CredentialReport(),
		"2026-11-30/keys.json": after.AccessKeys(), "2026-11-30/report.csv": after.CredentialReport(),
	}.report(t), awsgen.KeyID(1)+" live, "+awsgen.KeyID(2)+" gone")
}

func TestUserNameInTwoAccountsIsAmbiguous(t *testing.T) {
	t.Parallel()
	files := exports{"task.yaml": []byte("task: deploy\ncredentials: [ci]\ncalls:\n  - {action: s3:GetObject, purpose: read}\n")}
	for n, account := range []string{awsgen.Account, "444455556666"} {
		key := awsgen.Key{ID: awsgen.KeyID(n), Created: end.AddDate(0, 0, -9)}
		files[account+"/2026-11-30/keys.json"] = awsgen.IAM{Users: []awsgen.User{{Name: "ci", Keys: []awsgen.Key{key}}}}.AccessKeys()
	}
	inputs := files.report(t).Inputs
	in := inputs[slices.IndexFunc(inputs, func(in model.Input) bool { return in.Path == "task.yaml" })]
	if problems := fmt.Sprint(in.Problems); in.Status != model.Unreadable || !strings.Contains(problems, "444455556666/ci") {
		t.Errorf("the register is %s: %s", in.Status, problems)
	}
}

func TestExportThatLacksAPolicyResolvesNothing(t *testing.T) {
	t.Parallel()
	key, dir := awsgen.Key{ID: awsgen.KeyID(1), Created: end.AddDate(-1, 0, 0), LastUsed: end.AddDate(0, 0, -20)}, t.TempDir()
	export := func(day int, policy awsgen.Policies) {
		iam := awsgen.IAM{Users: []awsgen.User{{Name: "ci", Keys: []awsgen.Key{key}, Policies: policy}}}
		folder := fmt.Sprintf("%s/2026-11-%02d/", awsgen.Account, day)
		exports{folder + "keys.json": iam.AccessKeys(), folder + "report.csv": iam.CredentialReport(), folder + "details.json": iam.AuthorizationDetails()}.saveIn(t, dir)
	}
	var records []awsgen.Record
	for days := range 60 {
		records = append(records, awsgen.Call(end.AddDate(0, 0, -days-1), awsgen.AsUser(awsgen.Account, "ci", key.ID), "ec2:DescribeInstances", nil))
	}
	exports{"trail.json": awsgen.Trail(records...)}.saveIn(t, dir)
	export(10, awsgen.Policies{Inline: []awsgen.Statement{awsgen.Allow("ec2:DescribeInstances", "ec2:RunInstances")}})
	export(20, awsgen.Policies{Inline: []awsgen.Statement{awsgen.Allow("ec2:DescribeInstances", "ec2:RunInstances", "iam:CreateUser")}})
	wantActive(t, runAt(t, dir, end.Add(-time.Hour)).Report, "permission-growth "+key.ID, "unused-permission "+key.ID)
	export(30, awsgen.Policies{Attached: []string{"not-exported"}})
	wantActive(t, runAt(t, dir, end).Report, "permission-growth "+key.ID, "unused-permission "+key.ID)
}
