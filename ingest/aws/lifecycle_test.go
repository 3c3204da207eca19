package aws_test

import (
	"testing"
	"time"

	gen "github.com/scopedrift/scopedrift/fixtures/awsgen"
	"github.com/scopedrift/scopedrift/internal/model"
)

func TestRevokeSessionsWithNoReadableCutoffCountsFromItsOwnTime(t *testing.T) {
	const name = "AWSRevokeOlderSessions"
	denyBefore := func(cutoff string) string {
		return `{"Statement":{"Effect":"Deny","Action":"*","Resource":"*","Condition":{"DateLessThan":{"aws:TokenIssueTime":"` + cutoff + `"}}}}`
	}
	for _, c := range []struct {
		policy, document string
		want             time.Time
	}{
		{name, "", noon},
		{name, `{"Statement":[{"Eff`, noon},
		{name, denyBefore("[policy creation time]"), noon},
		{name, denyBefore("2026-11-20T11:00:00Z"), noon.Add(-time.Hour)},
		{name, `{"Statement":{"Effect":"Deny","Action":"s3:*","Resource":"*"}}`, time.Time{}},
		{"other", "", time.Time{}},
	} {
		params := gen.Params{"roleName": "build", "policyName": c.policy}
		if c.document != "" {
			params["policyDocument"] = c.document
		}
		var got time.Time
		for _, e := range read(t, "trail.json", gen.Trail(gen.Call(noon, admin, "iam:PutRolePolicy", params))).Events {
			if e.Call.Kind == model.KindRevoked {
				got = e.Detail.IssuedBefore
			}
		}
		equal(t, c.policy+" "+c.document, got, c.want)
	}
}
