package aws

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

func FuzzParsePolicy(f *testing.F) {
	for _, seed := range []string{
		`{"Statement":{"Effect":"Allow","Action":"s3:*","Resource":"*"}}`,
		`{"Statement":[{"Effect":"Allow","NotAction":["iam:*"],"NotResource":"a"},{"Effect":"Deny","NotAction":"s3:G?t*","Resource":"*"}]}`,
		`{"Statement":[{"Effect":"Deny","Action":"*","Resource":"*","Condition":{"DateLessThan":{"aws:TokenIssueTime":"2026-11-20T12:00:00Z"}}}]}`,
		`%7B%22Statement%22%3A%7B%22Effect%22%3A%22Allow%22%2C%22Action%22%3A%22*%22%7D%7D`,
		`{"Statement":[{"Effect":"Allow","Action":["a b:c!d",7]},null]}`, `%zz`,
	} {
		f.Add(seed)
	}
	p := New()
	f.Fuzz(func(t *testing.T, text string) {
		statements, err := parsePolicy(record.String(text))
		if err != nil {
			return
		}
		given, _ := effective(statements, nil)
		for _, permission := range given.permissions {
			if len(strings.Fields(permission)) != 1 || !p.Includes(permission, permission) {
				t.Errorf("%q holds a space or does not include itself", permission)
			}
		}
	})
}

// The reported permissions must give exactly the actions that evaluating each statement directly gives.
func TestEffectiveAgreesWithEvaluation(t *testing.T) {
	patterns := strings.Fields("* s3:* s3:Get* s3:*Object s3:*Bucket* s3:G?tObject s3:GetObject iam:* iam:*User iam:GetUser *:Get*")
	probes := strings.Fields("s3:GetObject s3:PutObject s3:GetBucketAcl s3:DeleteBucket iam:GetUser iam:CreateUser iam:GetRole ec2:RunInstances")
	matchers := map[string]*regexp.Regexp{}
	for _, pattern := range patterns {
		matchers[pattern] = regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$")
	}
	random, p := rand.New(rand.NewPCG(7, 7)), New()
	// draw returns a policy, and the probes that its statements allow and deny.
	draw := func() (policy []statement, allowed, denied []string) {
		for range 1 + random.IntN(3) {
			s, inverted := statement{deny: random.IntN(4) == 0}, random.IntN(4) == 0
			names := []string{patterns[random.IntN(len(patterns))], patterns[random.IntN(len(patterns))]}
			if s.actions = []grant{{within: names[:1:1]}, {within: names[1:]}}; inverted {
				s.actions = []grant{{within: []string{"*"}, except: names}}
			}
			policy = append(policy, s)
			for _, probe := range probes {
				switch {
				case (matchers[names[0]].MatchString(probe) || matchers[names[1]].MatchString(probe)) == inverted:
				case s.deny:
					denied = append(denied, probe)
				default:
					allowed = append(allowed, probe)
				}
			}
		}
		return policy, allowed, denied
	}
	for range 3000 {
		identity, allowed, denied := draw()
		boundary, permitted, barred := draw()
		if random.IntN(2) == 0 {
			boundary, permitted, barred = nil, probes, nil
		}
		given, err := effective(identity, boundary)
		for _, probe := range probes {
			want := slices.Contains(allowed, probe) && slices.Contains(permitted, probe) && !slices.Contains(denied, probe) && !slices.Contains(barred, probe)
			if err != nil || model.Holds(p, given.permissions, probe) != want {
				t.Fatalf("%v within %v gave %v (%v); holding %s should be %t", identity, boundary, given.permissions, err, probe, want)
			}
		}
	}
}

func TestOversizedPolicyIsRefused(t *testing.T) {
	text := `{"Statement":{"Effect":"Allow","Action":[` + strings.Repeat(`"a:b",`, maxActions) + `"a:b"]}}`
	if _, err := parsePolicy(record.String(text)); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v, want the limit named", err)
	}
}
