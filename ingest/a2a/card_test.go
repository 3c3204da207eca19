package a2a_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scopedrift/scopedrift/ingest/a2a"
	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/internal/model"
)

// The cards here are synthetic.
const (
	current = `"name":"Reviewer","supportedInterfaces":[{"url":"https://a.example","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]`
	earlier = `"name":"Reviewer","url":"https://a.example","protocolVersion":"0.3.0","capabilities":{}`
)

func readCard(t *testing.T, path, text string) model.Card {
	t.Helper()
	got := ingesttest.Read(t, path, []byte(text), a2a.Formats())
	if len(got.Cards) != 1 || len(got.Problems) > 0 || got.Class != model.ClassDocument {
		t.Fatalf("%s: %+v", text, got.Input)
	}
	return got.Cards[0]
}

func TestPublicCards(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(ingesttest.Shared(t, "samples/a2a/cards"), "*"))
	if len(files) == 0 {
		t.Fatal("no cards")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		name := filepath.Base(file)
		card, spec := readCard(t, name, string(data)), strings.Contains(name, "spec")
		if len(card.Skills) == 0 || len(card.Secrets) > 0 || card.Secured != spec || card.OffersExtended != spec ||
			len(card.VersionMix) > 0 != strings.Contains(name, "mixed") || spec && fmt.Sprint(card.Skills[0].Scopes) != "[[email openid profile]]" {
			t.Errorf("%s: %+v", name, card)
		}
	}
}

func TestVersionMix(t *testing.T) {
	const (
		wrapped = `,"securitySchemes":{"k":{"apiKeySecurityScheme":{}},"h":{"httpAuthSecurityScheme":{}},"o":{"oauth2SecurityScheme":{}},` +
			`"i":{"openIdConnectSecurityScheme":{}},"m":{"mtlsSecurityScheme":{}}}`
		typed = `,"securitySchemes":{"k":{"type":"apiKey"},"h":{"type":"http"},"o":{"type":"oauth2"},"i":{"type":"openIdConnect"},"m":{"type":"mutualTLS"}}`
	)
	for fields, want := range map[string]string{
		current + wrapped + `,"securityRequirements":[{"schemes":{"o":{"list":["a"]}}}]`: "",
		earlier + typed + `,"security":[{"o":["a"]}]`:                                    "",
		earlier + wrapped + `,"security":[{"schemes":{"o":{"list":["a"]}}}]`:             "",
		earlier + wrapped + `,"security":[{"o":["a"]}]`:                                  "has the 1.0 shape",
		earlier + `,"securityRequirements":[{"schemes":{"o":{}}}]`:                       "securityRequirements is from 1.0",
		current + typed: "has a 0.3 type",
		current + wrapped + `,"security":[{"o":["a"]}]`:                         "security is from 0.3",
		current + wrapped + `,"securityRequirements":[{"schemes":{"o":["a"]}}]`: "lists scopes as 0.3 does",
		current + `,"supportsAuthenticatedExtendedCard":true`:                   "top-level supportsAuthenticatedExtendedCard",
		current + `,"skills":[{"id":"s","security":[{"o":[]}]}]`:                "a skill's security",
	} {
		got := readCard(t, "card.json", "{"+fields+"}").VersionMix
		if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("%s: %q, want %q", fields, got, want)
		}
	}
}

func TestRequirements(t *testing.T) {
	for _, c := range []struct {
		fields  string
		secured bool
		scopes  string
	}{
		{`"skills":[{"id":"s"}]`, false, "[]"},
		{`"security":[{"o":["b","a"],"k":[]}],"skills":[{"id":"s","security":[]}]`, true, "[[a b]]"},
		{`"security":[{"o":["a"]},{}],"skills":[{"id":"s"}]`, false, "[[a] []]"},
		{`"securityRequirements":[{"schemes":{}}],"skills":[{"id":"s"}]`, false, "[[]]"},
		{`"security":[{"schemes":["a"]}],"skills":[{"id":"s"}]`, true, "[[a]]"},
		{`"security_requirements":[{"schemes":{"o":["a"]}}],"skills":[{"id":"s"}]`, true, "[[a]]"},
		{`"security":[{"o":["a"]}],"skills":[{"id":"s","securityRequirements":[{"schemes":{"o":{"list":["b"]}}},{"schemes":{"o":{"list":["c"]}}}]}]`, true, "[[b] [c]]"},
		{`"authentication":{"schemes":["Bearer"]},"skills":[{"id":"s"}]`, true, "[]"},
		{`"authentication":{"schemes":["public"]},"skills":[{"id":"s"}]`, false, "[]"},
	} {
		card := readCard(t, "card.json", "{"+current+","+c.fields+"}")
		if scopes := fmt.Sprint(card.Skills[0].Scopes); card.Secured != c.secured || scopes != c.scopes {
			t.Errorf("%s: secured %v with %s", c.fields, card.Secured, scopes)
		}
	}
}

func TestSecretsAreNamedAndNotKept(t *testing.T) {
	secret := "ghp_" + strings.Repeat("aB3", 12)
	card := readCard(t, "card.json", fmt.Sprintf(`{%s,"skills":[{"id":%[2]q,"name":%[2]q,"security":[{"o":[%[2]q]}],`+
		`"examples":["call https:\/\/bot:s3cr3tPw9@db.example"]}],"x":{"Authorization":"token 9f8Ab7Cd6Ef5"}}`, current, secret))
	if !slices.Equal(card.Secrets, []string{"bearer-token", "github-token", "url-password"}) || strings.Contains(fmt.Sprint(card), secret) {
		t.Errorf("%+v", card)
	}
}

func TestExtendedIsKnownByPath(t *testing.T) {
	for path, want := range map[string]bool{
		"cards/extendedAgentCard.json": true, "reviewer.extended.json": true, "extended/reviewer.json": true, "reviewer-extended-card.json": true,
		"extended-warranty.json": false, "extended-warranty/agent-card.json": false, "non-extended.json": false,
	} {
		if got := readCard(t, path, "{"+current+"}").Extended; got != want {
			t.Errorf("%s: %v", path, got)
		}
	}
}

func TestBrokenCardsAreReported(t *testing.T) {
	for text, want := range map[string]string{
		`{"capabilities":{},"skills":[]}`:                           "no name",
		"{" + current + `,"skills":{"id":"s"}}`:                     "must be a list",
		"{" + current + `,"securitySchemes":{"x":{"type":"saml"}}}`: `"x" is none of`,
	} {
		if got := ingesttest.Read(t, "card.json", []byte(text), a2a.Formats()); !strings.Contains(strings.Join(got.Problems, ""), want) {
			t.Errorf("%s: %q", text, got.Problems)
		}
	}
	if got := ingesttest.Read(t, "package.json", []byte(`{"name":"x","version":"1","skills":["go"]}`), a2a.Formats()); got.Status != model.Skipped {
		t.Errorf("%+v", got.Input)
	}
}

func FuzzCard(f *testing.F) {
	f.Add(`"skills":"0"`)
	f.Add(`"skills":[null,1,{"id":"s","security":[{"schemes":null},7]}]`)
	f.Add(`"securitySchemes":{"a":[]},"securityRequirements":{"schemes":{"a":{"list":"x y"}}}`)
	f.Fuzz(func(t *testing.T, fields string) {
		if got := ingesttest.Read(t, "card.json", []byte("{"+current+","+fields+"}"), a2a.Formats()); got.Format == "agent-card" && int64(len(got.Cards)) != got.Loaded {
			t.Errorf("%d cards from %+v", len(got.Cards), got.Input)
		}
	})
}
