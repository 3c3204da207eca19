package github

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// enterpriseFormat is the enterprise's credential export, and the JSON listing that came before it. A blank
// cell there means unknown, never "none".
var enterpriseFormat = ingest.Format{
	Name: "github-enterprise-credentials", Class: model.ClassInventory, Envelopes: []string{"credentials"},
	Columns: record.NewColumns(
		"credential_id", "hashed_token", "fingerprint", "item_type", "credential_type", "display_name", "owner", "owner_type", "application",
		"credential_state", "created_at", "last_used_at", "expires_at", "expiry_status", "scopes", "permissions", "repository_selection",
		"organization_id", "organization", "as_of",
	),
	Detect: func(rec record.Value) bool {
		return rec.Has("credential_type") && rec.HasAny("credential_state", "item_type", "expiry_status")
	},
	Open: func(ingest.Source) ingest.RecordReader { return readEnterpriseRow },
}

var (
	enterpriseTypes = map[string]string{
		"classic_pat": classic, "fine_grained_pat": fineGrained, "oauth_app_user_token": oauthToken, "github_app_user_token": appUserToken,
		"ssh_key": sshKey, "github_app_installation": installation, "federated_jti": model.TypeSession + "/federated",
	}
	enterpriseStates = map[string]model.State{"expired": model.Expired, "revoked": model.Revoked, "deleted": model.Revoked}
)

func readEnterpriseRow(rec record.Value, out *ingest.Output) error {
	word := func(key string) string { return strings.ToLower(rec.Get(key).Text()) }
	id, err := rec.Get("credential_id").ID()
	if err != nil {
		return fmt.Errorf("credential_id: %w", err)
	}
	if word("credential_type") == "" {
		return errors.New("credential_type is missing")
	}
	t := model.Token{
		Ref: model.Ref{
			Provider: name, Type: cmp.Or(enterpriseTypes[word("credential_type")], "other/"+word("credential_type")), ID: id,
			Alias: hashAlias(rec.First("hashed_token", "fingerprint").Text()),
		},
		Name: rec.Get("display_name").Text(), Owner: cmp.Or(rec.Get("owner", "login").Text(), rec.Get("owner").Text()),
		Bot: word("owner_type") != "" && word("owner_type") != "user", State: enterpriseStates[word("credential_state")],
		Created: out.Time("created_at", rec.Get("created_at")), Permissions: permissionsOf(rec.Get("permissions")),
	}
	for _, permission := range append(rec.Get("scopes").List(), record.SplitList(rec.Get("permissions").Text())...) {
		t.Permissions = append(t.Permissions, provider{}.Permission(permission))
	}
	if at := out.Time("last_used_at", rec.Get("last_used_at")); !at.IsZero() {
		t.LastUsed = model.At(at)
	}
	if at := out.Time("expires_at", rec.Get("expires_at")); !at.IsZero() || word("expiry_status") == "never" || rec.Get("never_expires").True() {
		t.Expires = model.At(at)
	}
	out.Stated(rec)

	orgs := [][2]string{{rec.Get("organization_id").Text(), word("organization")}}
	for i, org := range rec.Get("authorized_organizations").Items() {
		orgs = append(orgs[:i], [2]string{org.Get("id").Text(), strings.ToLower(org.Get("login").Text())})
	}
	for _, org := range orgs {
		if org[0] != "" && org[1] != "" {
			out.Name(model.Name{Provider: name, ID: model.ByID("org", org[0]), Name: org[1]})
		}
		out.Token(model.Listing{Provider: name, Kind: "enterprise-credentials", Unscoped: true}, inOrg(t, org[1], rec, out))
	}
	return nil
}

// inOrg completes a credential's row for one organisation.
func inOrg(t model.Token, org string, rec record.Value, out *ingest.Output) model.Token {
	t.Org = org
	switch {
	case t.Type == installation:
		t.Name = slugOf(cmp.Or(rec.Get("application", "name").Text(), rec.Get("application").Text(), t.Name))
		t.Alias, t.Aliases, t.Owner, t.Bot = appAlias(t.Name, org), []string{appAlias(t.Name, "")}, t.Name+"[bot]", true
	case t.Type == fineGrained && nameAlias(t.Owner, t.Name) != "":
		t.Aliases = []string{nameAlias(t.Owner, t.Name)}
	}
	if !t.Named() {
		t.Alias = fmt.Sprintf("row:%s/%s %s", t.Owner, t.Name, t.Created.Format("2006-01-02T15:04:05Z"))
	}
	fileAliases(&t)
	reach(&t, rec, out)
	return t
}
