package secrets

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// filler returns n synthetic characters, so that no source line looks like a secret.
func filler(n int) string { return strings.Repeat("aB3xK9mQ7z", n/10+1)[:n] }

func marker(secret string) string {
	return fmt.Sprintf("redacted-%.6x", sha256.Sum256([]byte(secret)))
}

type sample struct{ kind, before, secret, after string }

func samples() []sample {
	jwt := "eyJ" + filler(20) + ".eyJ" + filler(30) + "." + filler(43)
	begin, end := "-----BEGIN RSA PRIVATE"+" KEY-----\n", "\n-----END RSA PRIVATE"+" KEY-----"
	all := []sample{
		{"github-token", "", "github_pat_" + filler(22) + "_" + filler(59), ""},
		{"github-token", "", "ghs_" + "12345_" + jwt, ""},
		{"github-token", "Authorization: Bearer ", "ghp_" + filler(36), "."},
		{"github-token", "https://x-access-token:", "ghs_" + filler(36), "@git.example/a.git"},
		{"gitlab-token", "", "glpat-" + filler(40) + ".01.1a2b3c4d5", ""},
		{"gitlab-token", "", "glpat-" + strings.Repeat("a", 20), ""},
		{"aws-secret-key", "AWS_SECRET_ACCESS_KEY=", filler(38) + "/+", ""},
		{"aws-secret-key", `{"SecretAccessKey": "`, filler(40), `"}`},
		{"aws-session-token", `{"sessionToken":"`, filler(300) + "==", `"}`},
		{"aws-session-token", "/o?X-Amz-Security-Token=", filler(200) + "%2B%3D", "&a=b"},
		{"jwt", "", jwt, ""},
		{"jwt", "Bearer%20", jwt, ""},
		{"private-key", "", begin + filler(64) + "\n" + filler(30) + "==" + end, ""},
		{"private-key", `"`, begin + "DEK-Info: AES-128-CBC,0A\n\n" + filler(64), `"`},
		{"slack-token", "", "xoxb-" + "1234567890-" + filler(24), ""},
		{"slack-webhook", "https://hooks.slack.com/services/T01/B02/", filler(24), ""},
		{"anthropic-key", "", "sk-ant-" + "api03-" + filler(90), ""},
		{"openai-key", "", "sk-proj-" + filler(90), ""},
		{"openai-key", "key=", "sk-" + filler(48), ""},
		{"google-key", "", "AIza" + filler(35), ""},
		{"google-key", "", "ya29." + filler(80), ""},
		{"stripe-key", "", "sk_live_" + filler(24), ""},
		{"bearer-token", "send bearer ", filler(32), ""},
		{"bearer-token", `{"Authorization":["Bearer `, "open-sesame", `"]}`},
		{"basic-auth", "Authorization: Basic ", base64.StdEncoding.EncodeToString([]byte("dev-7:" + filler(8))), ""},
		{"url-password", "postgres://app:", "p@s&" + filler(5), "@db.example:5432/app"},
		{"url-password", `redis:\/\/:`, filler(9), "@cache.example"},
		{"url-token", "/api/v4/user?a=b&private_token=", filler(20), "&page=2"},
	}
	for _, prefix := range shapes[0].cues[:5] {
		all = append(all, sample{"github-token", "", prefix + filler(36), ""})
	}
	for _, prefix := range shapes[1].cues {
		all = append(all, sample{"gitlab-token", "", prefix + filler(20), ""})
	}
	return all
}

var ordinary = []string{
	"",
	"/repos/acme/billing/contents/go.mod",
	"3f786850e387550fdab836ed7e6dc881de23001b",
	"0192f3a4-7b1c-7def-8a90-1234567890ab",
	"47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=",
	"task-0192f3a47b1c7def8a901234567890ab",
	"risk-assessment-of-something-long",
	"arn:aws:secretsmanager:us-east-1:111122223333:secret:prod/db-AbCdEf",
	"AKIA" + "IOSFODNN7EXAMPLE",
	"ASIA" + "IOSFODNN7EXAMPLE",
	"https://git.example:8443/acme/billing?email=dev-7@acme.example",
	`{"base":"main","head":"agent/bump","url":"https://api.example/v1"}`,
}

var lookalikes = []string{
	"ghp_short", "github_pat_expiry_policy", "glagent-config-for-production-cluster",
	"sk-admin-dashboard-for-the-whole-team", "ssh://git@git.example:22/acme",
	"Bearer authentication is required", "Bearer token-based-authentication", "Basic authentication",
	"Authorization: Bearer YOUR_ACCESS_TOKEN", "Authorization: Bearer <token>", "Authorization: Bearer your-token-here",
	"https://user:${PASSWORD}@db.example", "https://user:****@db.example", "/user?private_token=[FILTERED]",
	"-----BEGIN PUBLIC KEY-----\n" + filler(64), "page_token=eyJ" + filler(60), "sts:GetSessionToken",
}

func TestSecretsAreNamedAndReplaced(t *testing.T) {
	for _, s := range samples() {
		text := s.before + s.secret + s.after
		if got := Kinds(text); !slices.Equal(got, []string{s.kind}) {
			t.Errorf("Kinds(%q) = %v, want %s", text, got, s.kind)
		}
		if got, want := Redact(text), s.before+marker(s.secret)+s.after; got != want {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestEveryShapeHasASample(t *testing.T) {
	var cued uint32
	for _, s := range samples() {
		cued |= candidates(s.before + s.secret + s.after)
	}
	for i, s := range shapes {
		if cued&(1<<i) == 0 {
			t.Errorf("no sample reaches shape %d, %s", i, s.kind)
		}
	}
}

func TestKindsAreSortedAndDistinct(t *testing.T) {
	got := Kinds("sk_live_" + filler(24) + " ghp_" + filler(36) + " gho_" + filler(36))
	if want := []string{"github-token", "stripe-key"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOtherTextIsUntouched(t *testing.T) {
	for _, text := range slices.Concat(ordinary, lookalikes) {
		if got := Redact(text); got != text || Kinds(text) != nil {
			t.Errorf("Redact(%q) = %q, kinds %v", text, got, Kinds(text))
		}
	}
}

func TestOrdinaryTextCostsNoPatternOrAllocation(t *testing.T) {
	for _, text := range ordinary {
		if set := candidates(text); set != 0 {
			t.Errorf("%q is a candidate for shapes %b", text, set)
		}
		if n := testing.AllocsPerRun(10, func() { Redact(text) }); n != 0 {
			t.Errorf("%q: %v allocations", text, n)
		}
	}
}

func TestSecretsInsideJSONStrings(t *testing.T) {
	for _, s := range samples() {
		if strings.Contains(s.before, `\`) {
			continue
		}
		encoded, _ := json.Marshal("line\n" + s.before + s.secret + s.after)
		got := Redact(string(encoded))
		if !json.Valid([]byte(got)) || !strings.Contains(got, markerPrefix) || strings.Contains(got, filler(5)) {
			t.Errorf("Redact(%s) = %s", encoded, got)
		}
	}
}

func TestMixturesStayValidJSONAndSettle(t *testing.T) {
	pieces := slices.Concat(ordinary, lookalikes, []string{" ", "\n", `\`, `"`, "<", "&", "@", ":", "é", "Bearer ", "glpat-", "://u:"})
	for _, s := range samples() {
		pieces = append(pieces, s.before, s.secret, s.after)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var fields [2]string
		for range 6 {
			fields[random.IntN(2)] += pieces[random.IntN(len(pieces))]
		}
		encoded, _ := json.Marshal(fields)
		once := Redact(string(encoded))
		var back []string
		if err := json.Unmarshal([]byte(once), &back); err != nil || len(back) != 2 {
			t.Fatalf("Redact(%s) = %s: %v", encoded, once, err)
		}
		if twice := Redact(once); twice != once {
			t.Fatalf("%s became %s", once, twice)
		}
	}
}

func BenchmarkRedactOrdinary(b *testing.B) {
	for i := 0; b.Loop(); i++ {
		Redact(ordinary[i%len(ordinary)])
	}
}

func BenchmarkRedactSecret(b *testing.B) {
	text := "/user?access_token=ghp_" + filler(36)
	for b.Loop() {
		Redact(text)
	}
}
