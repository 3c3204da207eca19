package github

import (
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// An id is unique only within its type of credential.
const (
	fineGrained  = model.TypePAT + "/fine-grained"
	classic      = model.TypePAT + "/classic"
	oauthToken   = model.TypeOAuth + "/app"
	appUserToken = model.TypeOAuth + "/github-app-user"
	installation = model.TypeService + "/installation"
	deployKey    = model.TypeKey + "/deploy"
	sshKey       = model.TypeKey + "/ssh"
)

// credentialType reads the free text that the audit log and the SSO listing use for a type, or returns "".
func credentialType(text string) string {
	switch text {
	case "":
		return ""
	case "Fine-grained personal access token":
		return fineGrained
	case "Personal access token (classic)":
		return classic
	case "GitHub App server-to-server token":
		return installation
	}
	text = strings.ToLower(strings.NewReplacer("_", " ", "-", " ").Replace(text))
	has := func(words string) bool { return strings.Contains(text, words) }
	switch {
	case has("fine grained"):
		return fineGrained
	case has("server to server") || has("installation"):
		return installation
	case has("github app"):
		return appUserToken
	case has("personal access") || has("classic"):
		return classic
	case has("oauth"):
		return oauthToken
	case has("ssh"):
		return sshKey
	}
	return ""
}

// hashAlias reads a token's or key's SHA-256 in any spelling that GitHub and its docs use: base64 with or
// without padding, hex, or an SSH fingerprint.
func hashAlias(hash string) string {
	switch hash = strings.TrimPrefix(hash, "SHA256:"); len(hash) {
	case 0:
		return ""
	case 43:
		hash += "="
	case 64:
		if raw, err := hex.DecodeString(hash); err == nil {
			hash = base64.StdEncoding.EncodeToString(raw)
		}
	}
	return model.HashAlias + hash
}

// nameAlias names a fine-grained token, whose name is unique for its owner.
func nameAlias(owner, token string) string {
	if owner == "" || token == "" {
		return ""
	}
	return "name:" + strings.ToLower(owner) + "/" + token
}

// appAlias and clientAlias name an installation, which events give no id.
func appAlias(slug, org string) string {
	if org == "" {
		return "app:" + slug
	}
	return "app:" + slug + "@" + org
}

func clientAlias(client, org string) string { return "client:" + client + "@" + org }

var notInSlug = regexp.MustCompile(`[^a-z0-9_]+`)

// slugOf derives an app's slug from its display name.
func slugOf(display string) string {
	return strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(display), "-"), "-")
}
