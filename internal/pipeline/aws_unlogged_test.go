package pipeline_test

import (
	"slices"
	"strings"
	"testing"

	gen "github.com/scopedrift/scopedrift/fixtures/awsgen"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

var tableBot = gen.AsUser(gen.Account, "bot", gen.KeyID(1))

// putTableBot gives the user bot two keys and a policy. The first key updates a table every day, and the second was last
// used on a service that many days after the end.
func putTableBot(w folder, service string, day int, actions ...string) {
	var records []gen.Record
	for day := -60; day < 0; day++ {
		records = append(records, gen.Call(dayOf(day), tableBot, "dynamodb:UpdateTable", nil))
	}
	w.put("logs/writes.json", string(gen.Trail(records...)))
	iam := gen.IAM{Users: []gen.User{{
		Name: "bot", Created: dayOf(-200), Policies: gen.Policies{Inline: []gen.Statement{gen.Allow(append(actions, "dynamodb:UpdateTable")...)}},
		Keys: []gen.Key{
			{ID: gen.KeyID(1), Created: dayOf(-200), LastUsed: dayOf(-1), Service: "dynamodb"},
			{ID: gen.KeyID(2), Created: dayOf(-199), LastUsed: dayOf(day), Service: service},
		},
	}}}
	dir := "tokens/" + gen.Account + "/" + model.Date(end) + "/"
	w.put(dir+"details.json", string(iam.AuthorizationDetails()))
	w.put(dir+"keys.json", string(iam.AccessKeys()))
	w.put(dir+"report.csv", string(iam.CredentialReport()))
}

func putRead(w folder, caller gen.Identity, call string) {
	w.put("logs/"+caller.Account+strings.ReplaceAll(call, ":", "-")+".json", string(gen.Trail(gen.Call(dayOf(-3), caller, call, nil))))
}

// wantUnused checks the first key's unused permissions, and returns the fix.
func wantUnused(w folder, result *pipeline.Result, want string) string {
	w.Helper()
	var got model.Finding
	for _, f := range result.Report.Findings {
		if f.Rule == "unused-permission" && f.Credential == gen.KeyID(1) {
			got = *f
		}
	}
	if got.Permission != want {
		w.Errorf("the unused permissions are %q, want %q", got.Permission, want)
	}
	return got.Fix
}

func wantGapOf(w folder, result *pipeline.Result, rule, text string) {
	w.Helper()
	if !slices.ContainsFunc(result.Report.Coverage, func(g model.Gap) bool { return g.Rule == rule && strings.Contains(g.Reason, text) }) {
		w.Errorf("no gap of %s says %q: %+v", rule, text, result.Report.Coverage)
	}
}

func TestATrailOfWritesSaysNothingOfReads(t *testing.T) {
	w := newFolder(t)
	putTableBot(w, "dynamodb", -100, "dynamodb:DescribeTable", "dynamodb:DeleteTable", "ec2:Describe*", "ecs:*")
	// None of these shows that this account's trail logs reads.
	putRead(w, gen.AsUser("444455556666", "other", gen.KeyID(3)), "ec2:DescribeInstances")
	misnamed := gen.Call(dayOf(-3), tableBot, "sts:GetFederationToken", nil)
	misnamed.ReadOnly = false
	w.put("logs/more.json", string(gen.Trail(misnamed, gen.Call(dayOf(-3), tableBot, "s3:GetObject", nil).AsData())))
	result := w.on(0)
	if fix := wantUnused(w, result, "dynamodb:DeleteTable ecs:*"); !strings.Contains(fix, "ecs:Describe*, ecs:") || !strings.Contains(fix, "ecs:List*") {
		t.Errorf("the wildcard's replacement loses its reads: %s", fix)
	}
	wantGapOf(w, result, "unused-permission", "turn on read management events")

	putRead(w, tableBot, "sts:GetCallerIdentity")
	wantUnused(w, w.on(1), "dynamodb:DeleteTable dynamodb:DescribeTable ec2:Describe* ecs:*")
}

func TestATrailOfWritesSaysNothingOfADeclaredRead(t *testing.T) {
	w := newFolder(t)
	putTableBot(w, "dynamodb", -100, "dynamodb:DescribeTable")
	w.put("registers/scale.yaml", "task: scale\nprovider: aws\ncredentials: [bot]\ncalls: [{action: dynamodb:UpdateTable}, {action: dynamodb:DescribeTable}]\n")
	result := w.on(0)
	if slices.ContainsFunc(result.Report.Findings, func(f *model.Finding) bool { return strings.HasPrefix(f.Rule, "unused-") }) {
		t.Errorf("a read was called unused: %+v", result.Report.Findings)
	}
	wantGapOf(w, result, "unused-call", "turn on read management events")
}

func TestATrailOfWritesCannotReduceAGrantOfEveryService(t *testing.T) {
	w := newFolder(t)
	putTableBot(w, "dynamodb", -100, "*")
	result := w.on(0)
	wantUnused(w, result, "")
	wantGapOf(w, result, "unused-permission", "turn on read management events")
}

func TestAServiceThatOnlyTheInventoryShowsInUseIsNotUnused(t *testing.T) {
	const both = "ec2:DescribeInstances ecs:ListClusters"
	for name, c := range map[string]struct {
		day    int
		caller gen.Identity
		want   string
	}{
		"in the window":     {-5, tableBot, "ecs:ListClusters"},
		"before the window": {-100, tableBot, both},
		"in the logs too":   {-3, gen.AsUser(gen.Account, "bot", gen.KeyID(2)), both},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFolder(t)
			putTableBot(w, "ec2", c.day, strings.Fields(both)...)
			putRead(w, c.caller, "ec2:DescribeRegions")
			result := w.on(0)
			if wantUnused(w, result, c.want); c.want != both {
				wantGapOf(w, result, "unused-permission", "a key last used ec2")
			}
		})
	}
}

func TestTheLastUsedReplyNamesAServiceToo(t *testing.T) {
	w := newFolder(t)
	putTableBot(w, "dynamodb", -100, "cloudwatch:DescribeAlarms", "ecs:ListClusters")
	putRead(w, tableBot, "sts:GetCallerIdentity")
	w.put("tokens/"+gen.Account+"/"+model.Date(end)+"/"+gen.KeyID(1)+".json",
		`{"UserName":"bot","AccessKeyLastUsed":{"LastUsedDate":"`+model.Date(dayOf(-1))+`T09:00:00Z","ServiceName":"monitoring"}}`)
	wantUnused(w, w.on(0), "ecs:ListClusters")
}

func TestDaysOfWritesOnlyAreNoIdleDays(t *testing.T) {
	w := newFolder(t)
	putTableBot(w, "dynamodb", -85)
	var records []gen.Record
	for day := range 10 {
		records = append(records, gen.Call(dayOf(day), tableBot, "dynamodb:UpdateTable", nil))
	}
	w.put("logs/later.json", string(gen.Trail(records...)))
	w.expect(w.on(10))
	putRead(w, tableBot, "sts:GetCallerIdentity")
	w.expect(w.on(10), "stale-token new")
}

func TestLosingReadsResolvesNoUnusedCall(t *testing.T) {
	w := newFolder(t)
	putTableBot(w, "dynamodb", -100)
	w.put("scale.yaml", "task: scale\nprovider: aws\ncredentials: [bot]\ncalls: [{action: dynamodb:UpdateTable}, {action: dynamodb:DescribeTable}]\n")
	w.put("logs/read.json", string(gen.Trail(gen.Call(dayOf(-88), tableBot, "sts:GetCallerIdentity", nil))))
	w.on(0)
	if f := ruled(w.on(4), "unused-call"); f.Status != model.Open || !strings.Contains(f.Note, "not observable") {
		t.Errorf("got %+v", f)
	}
}
