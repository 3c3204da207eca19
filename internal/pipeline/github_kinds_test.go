package pipeline_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"
)

// auditLog is a synthetic GitHub stream, with API requests on each of 60 days in acme and labs.
type auditLog struct{ strings.Builder }

func newAuditLog() *auditLog {
	log := new(auditLog)
	for days := range 60 {
		for _, org := range []string{"acme", "labs"} {
			log.request(days, `"actor":"monitor"`, "GET /repos/"+org+"/status/issues", 200)
		}
	}
	return log
}

func (l *auditLog) add(daysAgo int, action, fields string) {
	fmt.Fprintf(l, `{"@timestamp":%d,"_document_id":"e%d","action":%q,%s}`+"\n", end.AddDate(0, 0, -daysAgo).Add(-time.Hour).UnixMilli(), l.Len(), action, fields)
}

func (l *auditLog) request(daysAgo int, caller, call string, status int) {
	method, path, _ := strings.Cut(call, " ")
	parts := strings.Split(path, "/")
	l.add(daysAgo, "api.request", fmt.Sprintf(`%s,"org":%q,"repo":"%[2]s/%s","request_method":%q,"url_path":%q,"status_code":%d`, caller, parts[2], parts[3], method, path, status))
}

func (l *auditLog) with(files exports) exports {
	files["audit.jsonl"] = []byte(l.String())
	return files
}

const (
	classicCaller = `"actor":"dev-7","token_id":801,"programmatic_access_type":"Personal access token (classic)"`
	deauthorize   = `"actor":"admin-1","org":"acme","owner":"dev-7","managed_token_id":801,"oauth_credential_type":"personal access token"`
	authorization = `[{"login":"dev-7","credential_id":1,"authorized_credential_id":801,"credential_type":"personal access token","authorized_credential_note":"tool",
		"scopes":["repo","admin:org"],"credential_authorized_at":"2026-01-26T19:06:43Z","credential_accessed_at":"2026-11-20T00:00:00Z","authorized_credential_expires_at":null}]`
	credentialColumns = "credential_id,hashed_token,credential_type,display_name,owner,credential_state,created_at,last_used_at,expires_at,scopes,organization\n"
	readerRegister    = "task: read issues\nresource: acme/app\ncredentials: [%s]\ncalls:\n  - {method: GET, path: /repos/acme/app/issues, purpose: read, permission: \"issues:read\"}\n"
)

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.StdEncoding.EncodeToString(sum[:])
}

func classicRow(org, state string) string {
	return "801," + hashOf("801") + ",classic_pat,tool,dev-7," + state + ",2026-01-01T00:00:00Z,2026-11-20T00:00:00Z,2027-01-01T00:00:00Z,repo," + org + "\n"
}

func TestClassicTokenInASingleSignOnListing(t *testing.T) {
	t.Parallel()
	log := newAuditLog()
	log.request(10, classicCaller, "GET /repos/acme/app/issues", 200)
	wantActive(t, log.with(exports{"2026-11-30.json": []byte(authorization)}).report(t), "unused-permission 801")
	wantActive(t, log.with(exports{"2026-11-30.json": []byte(authorization), "task.yaml": fmt.Appendf(nil, readerRegister, "tool")}).report(t),
		"undeclared-permission 801", "undeclared-permission 801", "personal-token 801", "non-expiring-token 801")
}

func TestClassicTokenRevokedInOneOrganisation(t *testing.T) {
	t.Parallel()
	log := newAuditLog()
	log.request(20, classicCaller, "GET /repos/acme/app/issues", 200)
	log.add(15, "org_credential_authorization.deauthorize", deauthorize)
	log.request(10, classicCaller, "GET /repos/labs/app/issues", 200)
	log.request(9, classicCaller, "GET /repos/acme/app/issues", 403)
	files := exports{
		"2026-11-01.csv": []byte(credentialColumns + classicRow("acme", "active") + classicRow("labs", "active")),
		"2026-11-30.csv": []byte(credentialColumns + classicRow("labs", "active")),
	}
	report := log.with(files).report(t)
	wantActive(t, report)
	wantStates(t, report, "801 live")

	log.add(5, "git.clone", `"actor":"dev-7","org":"acme","repo":"acme/app","hashed_token":"`+hashOf("801")+`"`)
	wantActive(t, log.with(files).report(t), "use-after-revocation 801")
}

func TestEnterpriseExportAloneDatesARevocation(t *testing.T) {
	t.Parallel()
	log, files := newAuditLog(), exports{"2026-11-25.csv": []byte(credentialColumns + classicRow("acme", "revoked"))}
	log.request(5, classicCaller, "GET /repos/acme/app/issues", 200)
	wantActive(t, log.with(files).report(t))
	log.request(4, classicCaller, "GET /repos/acme/app/issues", 200)
	wantActive(t, log.with(files).report(t), "use-after-revocation 801")
}

func TestAppInstalledInTwoOrganisations(t *testing.T) {
	t.Parallel()
	installation := func(id int, org string) []byte {
		return fmt.Appendf(nil, `{"total_count":1,"installations":[{"id":%d,"app_slug":"triage","account":{"login":%q},"repository_selection":"all",
			"permissions":{"issues":"read","metadata":"read"},"created_at":"2026-10-15T00:00:00Z"}]}`, id, org)
	}
	app := func(session string) string {
		return `"actor":"triage[bot]","programmatic_access_type":"GitHub App server-to-server token","hashed_token":"` + hashOf(session) + `"`
	}
	log, files := newAuditLog(), exports{"2026-11-30/acme.json": installation(1, "acme"), "2026-11-30/labs.json": installation(2, "labs")}
	log.request(10, app("a"), "GET /repos/acme/app/issues", 200)
	wantActive(t, log.with(files).report(t), "stale-token 2")

	log.request(9, app("b"), "GET /repos/labs/app/issues", 200)
	for _, name := range []string{"triage", `"triage[bot]"`} {
		files["task.yaml"] = fmt.Appendf(nil, readerRegister, name)
		wantActive(t, log.with(files).report(t), "excess-reach 1", "excess-reach 2", "unregistered-call 2")
	}
}

func TestDeployKeyThatOnlyClones(t *testing.T) {
	t.Parallel()
	log, files := newAuditLog(), exports{"2026-11-30.json": fmt.Appendf(nil, `[{"id":5,"title":"deploy","key":"ssh-ed25519 %s","read_only":false,
		"url":"https://api.github.com/repos/acme/app/keys/5","created_at":"2026-01-01T00:00:00Z","last_used":"2026-11-25T00:00:00Z"}]`, base64.StdEncoding.EncodeToString([]byte("public")))}
	key := `"actor":"deploy_key","org":"acme","repo":"acme/app","hashed_token":"` + hashOf("public") + `"`
	log.add(5, "git.clone", key)
	wantActive(t, log.with(files).report(t), "unused-permission 5")
	log.add(4, "git.push", key)
	wantActive(t, log.with(files).report(t))
}
