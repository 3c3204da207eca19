package github

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

// defaultPage is the REST API's page size.
const defaultPage = 30

func inventory(format string, read ingest.RecordReader, detect func(record.Value) bool, envelopes ...string) ingest.Format {
	return ingest.Format{
		Name: format, Class: model.ClassInventory, Detect: detect, Envelopes: envelopes,
		Open: func(ingest.Source) ingest.RecordReader { return read },
	}
}

var (
	patFormat = inventory("github-pats", readPAT, func(rec record.Value) bool {
		// A pending request looks alike, but was never granted.
		return rec.HasAny("token_id", "token_name") && rec.HasAny("access_granted_at", "token_last_used_at", "repository_selection") && !rec.Has("action")
	})
	authorizationFormat = inventory("github-credential-authorizations", readAuthorization, func(rec record.Value) bool {
		return rec.Has("login", "credential_type") && rec.HasAny("credential_authorized_at", "authorized_credential_id")
	})
	installationFormat = inventory("github-installations", readInstallation, func(rec record.Value) bool {
		return rec.Has("app_slug", "permissions")
	}, "installations")
	deployKeyFormat = inventory("github-deploy-keys", readDeployKey, func(rec record.Value) bool {
		return rec.Has("id", "read_only") && rec.HasAny("key", "title")
	})
	repositoryFormat = ingest.Format{
		Name: "github-repositories", Class: model.ClassInventory, Envelopes: []string{"repositories"}, Open: openRepositories,
		Detect: func(rec record.Value) bool { return rec.Has("full_name") && rec.HasAny("id", "private") },
	}
)

// requiredID reads a row's id.
func requiredID(rec record.Value, key string) (string, error) {
	id, err := rec.Get(key).ID()
	if err != nil || id == "" {
		return "", fmt.Errorf("%s: %w", key, cmp.Or(err, errors.New("it is missing")))
	}
	return id, nil
}

// apiURL returns the instance that an API address belongs to, and its path's segments.
func apiURL(v record.Value) (instance string, segments []string) {
	u, err := url.Parse(v.Text())
	if err != nil {
		return "", nil
	}
	return strings.TrimPrefix(strings.ToLower(u.Hostname()), "api."), strings.Split(strings.TrimPrefix(strings.ToLower(u.Path), "/api/v3"), "/")
}

// permissionsOf reads a map of names to levels, or up to three of them under their kinds of target.
func permissionsOf(v record.Value) []string {
	if !v.IsObject() {
		return nil
	}
	list := []string{}
	v.Each(func(key string, value record.Value) {
		if !value.IsObject() {
			if level := value.Text(); level != "" && level != "none" {
				list = append(list, provider{}.Permission(key+":"+level))
			}
			return
		}
		value.Each(func(inner string, level record.Value) {
			// Whether the organization map keeps its keys' prefix is not documented.
			if prefixed := (provider{}).Permission("organization_" + inner + ":read"); key == "organization" && endpoints().levels[strings.TrimSuffix(prefixed, ":read")] != "" {
				inner = "organization_" + inner
			}
			list = append(list, provider{}.Permission(inner+":"+level.Text()))
		})
	})
	return list
}

// reach reads a repository selection, and the list of repositories if the row carries one.
func reach(t *model.Token, rec record.Value, out *ingest.Output) {
	switch strings.ToLower(rec.Get("repository_selection").Text()) {
	case "all":
		t.Resources = []string{cmp.Or(t.Org, "*") + "/*"}
	case "none":
		t.Resources = []string{}
	case "subset", "selected":
		t.Limited = true
		if listed := rec.Get("repositories"); listed.IsArray() {
			t.Resources = []string{}
			for _, repo := range listed.Items() {
				t.Resources = append(t.Resources, repositoryName(repo, out))
			}
		}
	}
}

func repositoryName(repo record.Value, out *ingest.Output) string {
	full := strings.ToLower(cmp.Or(repo.Get("full_name").Text(), repo.Text()))
	if id := repo.Get("id").Text(); id != "" && full != "" {
		out.Name(model.Name{Provider: name, ID: model.ByID("repo", id), Name: full})
	}
	if owner := repo.Get("owner"); owner.Has("id", "login") {
		out.Name(model.Name{Provider: name, ID: model.ByID("org", owner.Get("id").Text()), Name: strings.ToLower(owner.Get("login").Text())})
	}
	return full
}

// fileAliases are the handles by which a file of repositories may be named for a token.
func fileAliases(t *model.Token, ids ...string) {
	for _, id := range append(ids, t.ID, strings.ToLower(t.Name)) {
		if id != "" {
			t.Aliases = append(t.Aliases, "file:"+id)
		}
	}
}

func readPAT(rec record.Value, out *ingest.Output) error {
	if !rec.Has("access_granted_at") && rec.HasAny("reason", "created_at") {
		return nil // A request that is still pending.
	}
	// id is the organisation's grant. Events name the token by token_id.
	id, err := requiredID(rec, "token_id")
	if err != nil {
		return err
	}
	t := model.Token{
		Ref: model.Ref{Provider: name, Type: fineGrained, ID: id}, Name: rec.Get("token_name").Text(),
		Owner: cmp.Or(rec.Get("owner", "login").Text(), rec.Get("owner").Text()), Bot: rec.Get("owner", "type").Text() == "Bot",
		Permissions: permissionsOf(rec.Get("permissions")), Approved: out.Time("access_granted_at", rec.Get("access_granted_at")),
		LastUsed: out.Moment("token_last_used_at", rec.Get("token_last_used_at")), Expires: out.Moment("token_expires_at", rec.Get("token_expires_at")),
	}
	var segments []string
	if t.Instance, segments = apiURL(rec.Get("repositories_url")); len(segments) > 2 {
		t.Org, _ = rootOf(namedRoot("/"+segments[1]+"/"+segments[2], "", ""))
	}
	if rec.Get("token_expired").True() {
		t.State = model.Expired
	}
	if alias := nameAlias(t.Owner, t.Name); alias != "" {
		t.Aliases = []string{alias}
	}
	t.Org = cmp.Or(out.StatedOrg(), t.Org)
	fileAliases(&t, rec.Get("id").Text())
	reach(&t, rec, out)
	out.Token(model.Listing{Provider: name, Instance: t.Instance, Org: t.Org, Kind: "personal-access-tokens", Unscoped: t.Org == "", PageSize: defaultPage}, t)
	return nil
}

func readAuthorization(rec record.Value, out *ingest.Output) error {
	// credential_id is the authorization. Events name the token by authorized_credential_id.
	id, err := rec.Get("authorized_credential_id").ID()
	if err != nil {
		return fmt.Errorf("authorized_credential_id: %w", err)
	}
	t := model.Token{
		Ref: model.Ref{
			Provider: name, Type: credentialType(rec.Get("credential_type").Text()), ID: id, Alias: hashAlias(rec.Get("fingerprint").Text()),
		},
		Name: rec.First("authorized_credential_note", "authorized_credential_title").Text(), Owner: rec.Get("login").Text(),
		Permissions: rec.Get("scopes").List(), Approved: out.Time("credential_authorized_at", rec.Get("credential_authorized_at")),
		LastUsed: out.Moment("credential_accessed_at", rec.Get("credential_accessed_at")),
		Expires:  out.Moment("authorized_credential_expires_at", rec.Get("authorized_credential_expires_at")),
	}
	if !t.Named() {
		authorization, err := requiredID(rec, "credential_id")
		if err != nil {
			return err
		}
		t.Alias = "authorization:authorization " + authorization
	}
	if t.Type == appUserToken {
		t.Permissions = nil // It acts with its app's permissions, not with scopes.
	}
	out.Token(model.Listing{Provider: name, Kind: "credential-authorizations", Unscoped: true, PageSize: defaultPage}, t)
	return nil
}

func readInstallation(rec record.Value, out *ingest.Output) error {
	id, err := requiredID(rec, "id")
	if err != nil {
		return err
	}
	slug := strings.ToLower(rec.Get("app_slug").Text())
	t := model.Token{
		Ref: model.Ref{Provider: name, Type: installation, ID: id}, Name: slug, Owner: slug + "[bot]", Bot: true,
		Org: strings.ToLower(rec.Get("account").First("login", "slug").Text()), Permissions: permissionsOf(rec.Get("permissions")),
		Created: out.Time("created_at", rec.Get("created_at")), RevokedAt: out.Time("suspended_at", rec.Get("suspended_at")), Expires: model.Moment{Known: true},
	}
	t.Instance, _ = apiURL(rec.First("access_tokens_url", "repositories_url"))
	t.Aliases = []string{appAlias(slug, t.Org), appAlias(slug, "")}
	if client := rec.Get("client_id").Text(); client != "" {
		t.Aliases = append(t.Aliases, clientAlias(client, t.Org))
	}
	if !t.RevokedAt.IsZero() {
		t.State = model.Revoked
	}
	if account := rec.Get("account", "id").Text(); account != "" && t.Org != "" {
		out.Name(model.Name{Provider: name, ID: model.ByID("org", account), Name: t.Org})
	}
	fileAliases(&t)
	reach(&t, rec, out)
	out.Token(model.Listing{Provider: name, Instance: t.Instance, Org: t.Org, Kind: "installations", PageSize: defaultPage}, t)
	return nil
}

func readDeployKey(rec record.Value, out *ingest.Output) error {
	id, err := requiredID(rec, "id")
	if err != nil {
		return err
	}
	t := model.Token{
		Ref: model.Ref{Provider: name, Type: deployKey, ID: id}, Name: rec.Get("title").Text(), Bot: true,
		Permissions: []string{"contents:write"}, Expires: model.Moment{Known: true},
		Created: out.Time("created_at", rec.Get("created_at")), LastUsed: out.Moment("last_used", rec.Get("last_used")),
	}
	if rec.Get("read_only").True() {
		t.Permissions = []string{"contents:read"}
	}
	if enabled := rec.Get("enabled"); !enabled.Blank() && !enabled.True() {
		t.State = model.Revoked
	}
	// A key belongs to its repository, and outlives whoever added it.
	var segments []string
	if t.Instance, segments = apiURL(rec.Get("url")); len(segments) > 3 && segments[1] == "repos" {
		t.Org, t.Owner = segments[2], segments[2]+"/"+segments[3]
		t.Resources = []string{t.Owner}
	}
	if words := strings.Fields(rec.Get("key").Text()); len(words) > 1 {
		if blob, err := base64.StdEncoding.DecodeString(words[1]); err == nil {
			sum := sha256.Sum256(blob)
			t.Alias = hashAlias(base64.StdEncoding.EncodeToString(sum[:]))
		}
	}
	out.Token(model.Listing{Provider: name, Instance: t.Instance, Org: t.Owner, Kind: "deploy-keys", Unscoped: t.Owner == "", PageSize: defaultPage}, t)
	return nil
}

var (
	notAnID   = regexp.MustCompile(`20\d\d[-_./]?[01]\d[-_./]?[0-3]\d(t[\d:-]+z?)?\b|(page|\bp)[-_=.]?\d+|(organizations|orgs)/[^/]+|\.(json|jsonl|gz|zst)\b`)
	digits    = regexp.MustCompile(`\d+`)
	reposWord = regexp.MustCompile(`[-_. ]*repos(itories)?[-_. ]*`)
)

// openRepositories reads a token's or installation's repositories. GitHub's reply does not say whose they are,
// so the file's path must: by the id in the address that was fetched, or by the token's id or name.
func openRepositories(source ingest.Source) ingest.RecordReader {
	bare := notAnID.ReplaceAllString(strings.ToLower(source.Path), "")
	var aliases []string
	for _, handle := range append(digits.FindAllString(bare, -1), path.Base(path.Dir(bare)), path.Base(bare)) {
		if handle = strings.Trim(reposWord.ReplaceAllString(handle, ""), "-_. "); handle != "" {
			aliases = append(aliases, "file:"+handle)
		}
	}
	listing := model.Listing{Provider: name, Org: strings.Join(model.Set(aliases), " "), Kind: "repositories"}
	return func(rec record.Value, out *ingest.Output) error {
		full := repositoryName(rec, out)
		if full == "" {
			return errors.New("full_name is missing")
		}
		out.Token(listing, model.Token{Ref: model.Ref{Provider: name}, Supplement: model.ForOne, Aliases: model.Set(aliases), Resources: []string{full}})
		return nil
	}
}
