package aws_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gen "github.com/scopedrift/scopedrift/fixtures/awsgen"
	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/internal/model"
)

var sessionToken = regexp.MustCompile(`"sessionToken":\s*"[^"]*"`)

// readSamples puts a marker in place of each redacted session token, and fails if one comes out again.
func readSamples(t *testing.T, pattern string) (results []*ingesttest.Result, tokens int) {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(ingesttest.Shared(t, "samples/aws"), pattern))
	if err != nil || len(names) == 0 {
		t.Fatalf("no sample matches %s: %v", pattern, err)
	}
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		data = sessionToken.ReplaceAll(data, []byte(`"sessionToken":"`+gen.SessionToken+`"`))
		tokens += bytes.Count(data, []byte(gen.SessionToken))
		result := read(t, filepath.Base(name), data)
		if result.Status != model.Read || strings.Contains(encoded(t, result), gen.SessionToken) {
			t.Errorf("%s was not read, or gave away a session token: %+v", name, result.Input)
		}
		results = append(results, result)
	}
	return results, tokens
}

func TestRealTrail(t *testing.T) {
	results, tokens := readSamples(t, "invictus/CloudTrail/*")
	counts, issued, unmapped := map[string]int{"session tokens": tokens}, map[string]model.Ref{}, map[string]bool{}
	var calls []model.Event
	for _, result := range results {
		equal(t, result.Path+" problems", result.Problems, []string{})
		counts["records"] += int(result.Records)
		counts["rejected"] += int(result.Rejected)
		counts["service events"] += int(result.Ignored)
		for _, e := range result.Events {
			switch {
			case e.Call.Kind == model.KindIssued && e.Session != "":
				issued[e.Session] = e.Actor.Ref
				if life := e.Detail.ExpiresAt.Sub(e.Time); life < 14*time.Minute || life > 12*time.Hour {
					t.Errorf("session %s lives %v", e.Session, life)
				}
			case e.Call.Kind == model.KindIssued, e.Call.Kind == model.KindRevoked && e.Actor.Type == model.TypeKey:
				counts["keys "+e.Call.Kind.String()]++
			case e.Call.Kind == model.KindCall && !e.Call.Flags.Has(model.Continued):
				calls = append(calls, e)
			}
		}
	}
	for _, e := range calls {
		if e.Call.Outcome != model.OK {
			counts["errors"]++
		}
		if e.Call.Outcome == model.Denied {
			counts["refusals"]++
		}
		if holder, ok := issued[e.Session]; ok && holder == e.Actor.Ref {
			counts["traced"]++
		}
		if !provider.Needs(&e.Call).Mapped() {
			unmapped[e.Call.Action] = true
		}
	}
	equal(t, "counts", counts, map[string]int{
		"records": 2900, "rejected": 0, "service events": 42, "errors": 300, "refusals": 60, "traced": 70,
		"session tokens": 36, "keys issued": 2, "keys revoked": 2,
	})
	// Every other name is an action, needs none, or is a service event. This one is the S3 console's own, and no public API.
	equal(t, "unmapped", slices.Sorted(maps.Keys(unmapped)), []string{"s3:GetStorageLensDashboardDataInternal"})
}

func TestCLISamples(t *testing.T) {
	results, _ := readSamples(t, "awscli/*.json")
	lastUsed, details, keys, lookup := results[0].Tokens()[0], results[1], results[2].Tokens(), results[3].Events

	equal(t, "last use", lastUsed.LastUsed, model.At(time.Date(2015, 6, 16, 22, 45, 0, 0, time.UTC)))
	equal(t, "it is for one of two keys", lastUsed.Supplement == model.ForOne && shareAlias(lastUsed, keys[0]) && shareAlias(lastUsed, keys[1]), true)
	equal(t, "keys", []string{keys[0].ID, string(keys[0].State), string(keys[1].State)}, []string{"AKIAexample0000", "live", "revoked"})

	var permissions [][]string
	for _, row := range details.Tokens() {
		permissions = append(permissions, row.Permissions)
	}
	// The last user's and the role's policies are on a page that the sample lacks.
	equal(t, "permissions", permissions, [][]string{{"*"}, {"*!aws-portal:*!iam:*"}, nil, nil})
	equal(t, "completeness", details.Pages[0].Completeness, model.Incomplete)

	equal(t, "the inner time", lookup[0].Time, time.Date(2016, 1, 26, 21, 42, 12, 0, time.UTC))
	equal(t, "the role", lookup[0].Actor.ID, "arn:aws:iam::123456789012:role/my-role")
}

func TestManagedPolicySamples(t *testing.T) {
	results, _ := readSamples(t, "managed-policies/*")
	for _, result := range results {
		equal(t, result.Path, result.Format, "aws-policy-document")
		document, err := os.ReadFile(ingesttest.Shared(t, "samples/aws/managed-policies/"+result.Path))
		if err != nil {
			t.Fatal(err)
		}
		role := read(t, "d.json", []byte(`{"RoleDetailList":[{"Arn":"arn:aws:iam::111122223333:role/r","RolePolicyList":[{"PolicyDocument":`+
			strings.ReplaceAll(string(document), "\n", "")+`}]}]}`)).Tokens()[0]
		held := []bool{model.Holds(provider, role.Permissions, "s3:GetBucketPolicy"), model.Holds(provider, role.Permissions, "iam:CreateUser")}
		equal(t, result.Path+" reads bucket policies and makes no users", held, []bool{true, false})
	}
}
