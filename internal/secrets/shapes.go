package secrets

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// shape is one way in which a secret is written.
type shape struct {
	kind string
	// cues are at least three bytes long, and match in any letter case.
	cues []string
	// near, if set, is a cheap test of the text on both sides of a cue.
	near func(before, after string) bool
	// pattern's first group is the secret. To keep JSON valid, the group takes
	// no quote and only whole escapes.
	pattern *regexp.Regexp
	// confirm, if set, tells a secret from a name or placeholder that looks like one.
	confirm func(value string) bool
}

const (
	wordStart = `(?:^|[^A-Za-z0-9]|\\[nrt]|\\u[0-9A-Fa-f]{4}|%[0-9A-Fa-f]{2})`
	// assign parts a name from its value in JSON, YAML, XML, a header or a shell.
	assign      = `[\s"'\\:=>\[]{1,12}`
	space       = `(?: +|%20|\+)`
	base64Char  = `(?:[A-Za-z0-9+/=]|\\+/|\\+u00(?:2[bBfF]|3[dD])|%2[bBfF]|%3[dD])`
	headerValue = `[\w.~+/-]{7,}[\w~+/-]=*`
	urlChar     = `(?:[^\s"\\/?#]|\\u[0-9A-Fa-f]{4})`
)

// shapes lists particular shapes before general ones. A set of shapes is a
// uint32, so there is room for 32.
var shapes = []shape{
	{
		kind:    "github-token",
		cues:    []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"},
		pattern: regexp.MustCompile(`(ghs_\d+_eyJ[\w-]+\.[\w-]+\.[\w-]+|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{36,})`),
	},
	{
		kind: "gitlab-token",
		cues: []string{
			"glpat-", "gloas-", "gldt-", "glrt-", "glrtr-", "glcbt-", "glptt-", "glft-",
			"glimt-", "glagent-", "glwt-", "glsoat-", "glffct-", "GR1348941",
		},
		// Routable tokens end in an optional version, then a length and checksum.
		pattern: regexp.MustCompile(`((?:gl(?:pat|oas|dt|rtr?|cbt|ptt|ft|imt|agent|wt|soat|ffct)-|GR1348941)[\w-]{20,}(?:(?:\.[0-9a-z]{2})?\.[0-9a-z]{9})?)`),
		confirm: isNotWords,
	},
	{
		kind:    "aws-secret-key",
		cues:    []string{"secretaccesskey", "secret_access_key", "secret-access-key", "secret access key", "secretkey", "secret_key"},
		pattern: regexp.MustCompile(`(?i:secret[_ -]?access[_ -]?key|aws_?secret_?key)` + assign + `(` + base64Char + `{40,})`),
	},
	{
		kind:    "aws-session-token",
		cues:    []string{"sessiontoken", "session_token", "session-token", "securitytoken", "security_token", "security-token"},
		pattern: regexp.MustCompile(`(?i:(?:session|security)[_-]?token)` + assign + `(` + base64Char + `{100,})`),
	},
	{
		kind:    "jwt",
		cues:    []string{"eyJ"},
		near:    startsWord,
		pattern: regexp.MustCompile(wordStart + `(eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*)`),
	},
	{
		kind: "private-key",
		cues: []string{"PRIVATE KEY"},
		// The last line is optional, since logs cut long values short.
		pattern: regexp.MustCompile(`(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----` +
			`(?:` + base64Char + `|[\s:,.()]|-[A-Za-z0-9]|\\+[nrt]){16,}(?:-----END [A-Z0-9 ]+-----)?)`),
	},
	{
		kind:    "slack-token",
		cues:    []string{"xox", "xapp-"},
		pattern: regexp.MustCompile(`((?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{16,})`),
	},
	{
		kind:    "slack-webhook",
		cues:    []string{"hooks.slack.com"},
		pattern: regexp.MustCompile(`hooks\.slack\.com/(?:services|workflows|triggers)/(?:[A-Z0-9]+/){2,3}([A-Za-z0-9]{20,})`),
	},
	{
		kind:    "anthropic-key",
		cues:    []string{"sk-ant-"},
		near:    startsWord,
		pattern: regexp.MustCompile(wordStart + `(sk-ant-[\w-]{20,})`),
		confirm: isNotWords,
	},
	{
		kind:    "openai-key",
		cues:    []string{"sk-"},
		near:    startsWord,
		pattern: regexp.MustCompile(wordStart + `(sk-(?:(?:proj|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{32,}))`),
		confirm: isNotWords,
	},
	{
		kind:    "google-key",
		cues:    []string{"AIza", "ya29.", "GOCSPX-"},
		near:    startsWord,
		pattern: regexp.MustCompile(wordStart + `(AIza[\w-]{35,}|ya29\.[\w.-]{20,}[\w-]|GOCSPX-[\w-]{28,})`),
	},
	{
		kind:    "stripe-key",
		cues:    []string{"sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"},
		near:    startsWord,
		pattern: regexp.MustCompile(wordStart + `((?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{20,})`),
	},
	{
		kind:    "bearer-token",
		cues:    []string{"bearer ", "bearer%20", "bearer+"},
		pattern: regexp.MustCompile(`(?i:bearer)` + space + `(` + headerValue + `)`),
		confirm: func(value string) bool { return len(value) >= 16 && isNotWords(value) && isNotPlaceholder(value) },
	},
	{
		kind:    "bearer-token",
		cues:    []string{"authorization:", `authorization"`, `authorization\`, "authorization'", "authorization="},
		pattern: regexp.MustCompile(`(?i:authorization` + assign + `(?:bearer|token))` + space + `(` + headerValue + `)`),
		confirm: isNotPlaceholder,
	},
	{
		kind:    "basic-auth",
		cues:    []string{"basic ", "basic%20", "basic+"},
		pattern: regexp.MustCompile(`(?i:basic)` + space + `([A-Za-z0-9+/]{6,}=*)`),
		confirm: isLogin,
	},
	{
		kind:    "url-password",
		cues:    []string{"://", `:\/\/`},
		near:    hasUserinfo,
		pattern: regexp.MustCompile(`:\\?/\\?/[^\s"\\/?#:]*:(` + urlChar + `+)@`),
		confirm: isNotPlaceholder,
	},
	{
		kind: "url-token",
		cues: []string{"access_token=", "private_token=", "refresh_token=", "job_token=", "client_secret=", "api_key=", "apikey=", "password="},
		pattern: regexp.MustCompile(`(?:[?&]|\\u0026)(?i:(?:access|private|refresh|job)_token|client_secret|api_?key|password)=` +
			`([\w.~+/%=-]{8,})`),
		confirm: isNotPlaceholder,
	},
}

var (
	words       = regexp.MustCompile(`^(?:[A-Z]?[a-z0-9]{1,15}[_./-])+[A-Z]?[a-z0-9]{0,15}$`)
	placeholder = regexp.MustCompile(`^(?:[$<{\[].*|\*+|x{3,8}|(?:[A-Z]+_)+[A-Z]+|` +
		`(?i:(?:(?:your|my|the|access|api)[_-]?)*(?:token|key|secret|pass|password)(?:[_-]here)?|redacted|filtered|masked|required))$`)
)

// isNotWords rejects names such as "glagent-config-for-production".
func isNotWords(value string) bool { return !words.MatchString(value) }

// isNotPlaceholder rejects what documentation and other maskers put in a secret's place.
func isNotPlaceholder(value string) bool { return !placeholder.MatchString(value) }

// isLogin reports whether value is the base64 of a printable "user:password".
func isLogin(value string) bool {
	login, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
	return err == nil && utf8.Valid(login) && bytes.ContainsRune(login, ':') && !bytes.ContainsFunc(login, unicode.IsControl)
}
