package config

import (
	"strings"
	"testing"
)

func TestCollectAcceptsUsualSettings(t *testing.T) {
	settings := Collect{
		GitHub: []GitHubCollector{
			{Organizations: []string{"acme"}, App: GitHubApp{ID: 1, PrivateKeyFile: "app.pem"}, Sources: []string{GitHubPersonalAccessTokens}},
			{URL: "http://[::1]:8080", Enterprise: "acme-corp", TokenEnv: "AUDIT_TOKEN"},
		},
		GitLab: []GitLabCollector{{}, {URL: "https://example.com/gitlab", Groups: []string{"acme/plat.form"}, Projects: []string{"acme/.gitlab"}}},
	}
	if err := settings.Validate(); err != nil {
		t.Error(err)
	}
}

func TestCollectNamesEachMistakeAndNoSecret(t *testing.T) {
	secret := "ghp_" + strings.Repeat("a1B2", 9)
	err := Collect{
		GitHub: []GitHubCollector{
			{URL: "http://ghe.example.com", TokenEnv: secret, BackfillDays: -1, Sources: []string{"audit", GitHubPersonalAccessTokens}},
			{URL: "https://bot:" + secret + "@ghe.example.com", Organizations: []string{"../x"}, TokenEnv: "T", App: GitHubApp{PrivateKeyFile: "k", PrivateKeyEnv: "$K"}},
		},
		GitLab: []GitLabCollector{{URL: "gitlab.example.com", Projects: []string{"a/../b"}, OverlapDays: 31, Sources: []string{GitLabGroupTokens}}},
	}.Validate()
	if err == nil || strings.Contains(err.Error(), secret) {
		t.Fatalf("error = %v, want one without the secret", err)
	}
	for _, want := range []string{
		"github[0].url: use https", "github[0].token_env: give the name", "github[0].backfill_days", "github[0].organizations: name at least",
		`"audit" is not one of`, "personal-access-tokens needs the setting app",
		"github[1].url: leave out the user", `"../x" is not a login`, "github[1].app.id", "github[1].app: give exactly one",
		"github[1].app.private_key_env", "github[1].token_env: an entry signs in",
		"gitlab[0].url: give a web address", "gitlab[0].projects", "gitlab[0].overlap_days", "group-tokens needs the setting groups",
	} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("no %q in:\n%v", want, err)
		}
	}
}
