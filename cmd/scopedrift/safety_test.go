package main

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

func writeWorkspace(t *testing.T, files map[string]string, fill *strings.Replacer) string {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(fill.Replace(text)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// everythingSaid runs every command that shows log text, and returns what each printed on either stream.
func everythingSaid(t *testing.T, dir string) map[string]string {
	said := map[string]string{}
	commands := [][]string{{"check", dir}, {"check", dir, "--format", "markdown"}, {"explain", "k", "--dir", dir}, {"suggest", "k", "--dir", dir}, {"explain", "4711", "--dir", dir}}
	for _, format := range []string{"markdown", "sarif", "json", "text"} {
		commands = append([][]string{{"run", dir, "--as-of", "2026-12-01", "--format", format}}, commands...)
	}
	for _, view := range []string{"events", "tokens", "findings", "credentials"} {
		for _, format := range []string{"table", "csv", "json"} {
			commands = append(commands, []string{"query", "FROM " + view, "--dir", dir, "--format", format})
		}
	}
	for _, args := range commands {
		var stdout, stderr bytes.Buffer
		if code := execute(t.Context(), args, &stdout, &stderr); code == exitCannotRun {
			t.Fatalf("%q: %s", args, &stderr)
		}
		name := strings.ReplaceAll(strings.Join(args, " "), dir, "")
		said[name], said[name+" (stderr)"] = stdout.String(), stderr.String()
	}
	return said
}

// TOKEN is a secret of a known shape, put in every field that is kept. SECRET has no shape, and is put wherever a
// provider might log one.
var leaky = map[string]string{
	"github.json": `{"@timestamp":1795168800000,"_document_id":"TOKEN","action":"api.request","org":"acme","actor":"TOKEN","token_id":4711,"user_agent":"SECRET",` +
		`"request_method":"POST","url_path":"/repos/acme/a/contents/TOKEN?access_token=SECRET","query_string":"client_secret=SECRET&ref=TOKEN","status_code":200,` +
		`"request_body":"{\"password\":\"SECRET\",\"content\":\"SECRET\",\"base\":\"TOKEN\",\"config\":{\"secret\":\"SECRET\"}}"}
{"@timestamp":1795168800000,"action":"hook.create","repo":"acme/a","token_id":4711,"config":{"url":"https://u:SECRET@h/SECRET","secret":"SECRET"},"secrets_passed":["SECRET"]}
{"@timestamp":1795168800000,"type":"request","github_request_id":"x","body":"SECRET"}
{"@timestamp":1795168800000,"action":"api.request","request_body":"SECRET
{"@timestamp":"TOKEN","action":"x.y"}`,
	"pats-2026-11-30.json": `[{"token_id":4711,"token_name":"TOKEN","token":"SECRET","access_granted_at":"2026-01-01T00:00:00Z","token_last_used_at":"TOKEN"}]`,
	"sso-2026-11-30.json":  `[{"login":"dev-7","credential_id":1,"credential_type":"personal access token","authorized_credential_id":2,"token_last_eight":"SECRET"}]`,
	"events.jsonl": `{"time":"2026-11-20","provider":"shop","credential":"k","session":"TOKEN","method":"GET","path":"https://u:SECRET@shop.example/a/TOKEN?key=SECRET#SECRET","status":200,"headers":{"authorization":"SECRET"},"params":{"password":"SECRET"}}
{"time":"2026-11-20","provider":"shop","credential":"TOKEN","principal":"TOKEN","action":"TOKEN","resource":"TOKEN","error":"TOKEN","outcome":"TOKEN"}
{"time":"2026-11-20","provider":"agent","principal":"p","operation":"CreateTaskPushNotificationConfig","task":"TOKEN","outcome":"ok","push_url":"https://u:SECRET@127.0.0.1/SECRET?t=SECRET"}
{"time":"2026-11-20","provider":"shop","kind":"issued","credential":"c","parent":"TOKEN","access_token":"SECRET"}`,
	"api_json.log": `{"time":"2026-11-20T00:00:00.000Z","severity":"INFO","duration_s":0.1,"status":201,"method":"POST","path":"/api/v4/projects/1/variables",` +
		`"params":[{"key":"value","value":"SECRET"},{"key":"private_token","value":"SECRET"}],"route":"/api/:version/projects/:id/variables","token_type":"PersonalAccessToken","token_id":9,"correlation_id":"c"}`,
	"trail.json": `{"Records":[{"eventVersion":"1.08","eventTime":"2026-11-20T00:00:00Z","eventSource":"sts.amazonaws.com","eventName":"AssumeRole","eventID":"e","recipientAccountId":"111122223333",` +
		`"userIdentity":{"type":"IAMUser","userName":"u","accessKeyId":"AKIAEXAMPLE"},"requestParameters":{"roleArn":"arn:aws:iam::111122223333:role/r","externalId":"SECRET"},` +
		`"responseElements":{"credentials":{"accessKeyId":"ASIAEXAMPLE","sessionToken":"SECRET","secretAccessKey":"SECRET"}}}]}`,
	"tokens-2026-11-30.csv": "provider,id,name,secret\nshop,k,TOKEN,SECRET\nshop,TOKEN,pasted,SECRET\n",
	"card.json":             `{"name":"agent","url":"https://u:SECRET@agent.example","protocolVersion":"0.3.0","description":"TOKEN","capabilities":{},"skills":[{"id":"s","name":"s"}]}`,
	"r.yaml": "task: t\ncredentials: [k, 4711, TOKEN]\ncalls:\n  - {method: '*', path: /**, constraint: password is x; config.secret is y; base is main, body: {key: SECRET}}\n" +
		"---\ntask: broken\ncalls: []\nTOKEN: 1\n",
}

func TestSecretsReachNoStoreReportOrLog(t *testing.T) {
	const marker = "Zq7Marker"
	dir := writeWorkspace(t, leaky, strings.NewReplacer("TOKEN", "ghp"+"_"+strings.Repeat(marker, 4), "SECRET", marker+"0hunter2"))
	said := everythingSaid(t, dir)
	if !strings.Contains(said["query FROM events --dir  --format csv"], "/repos/acme/a/contents/redacted-") {
		t.Fatal("the planted events were not stored")
	}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || leaky[entry.Name()] != "" {
			return err
		}
		said[path] = string(checked(os.ReadFile(path)))
		if book, err := zip.OpenReader(path); err == nil {
			defer book.Close()
			for _, part := range book.File {
				said[path+"/"+part.Name] = string(checked(io.ReadAll(checked(part.Open()))))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	// The store's file is compressed, so its tables are read too.
	for _, table := range []string{"actor", "call", "event", "token", "ledger", "finding", "declaration"} {
		said[table] = output(t, 0, "query", "FROM store."+table, "--dir", dir)
	}
	for where, text := range said {
		if at := strings.Index(strings.ToLower(text), strings.ToLower(marker[:7])); at >= 0 {
			t.Errorf("%s holds a secret: %q", where, text[max(at-80, 0):min(at+30, len(text))])
		}
	}
}

var hostile = map[string]string{
	"events.jsonl": `{"time":"2026-11-20","provider":"shop","id":"EVIL","credential":"k","principal":"EVIL","session":"EVIL","method":"POST","path":"/a/EVIL","resource":"EVIL","status":200,"params":{"base":"EVIL"}}
{"time":"2026-11-20","provider":"shop","credential":"k","method":"POST","path":"/ok","status":200,"params":{"base":"EVIL"}}
{"time":"2026-11-20","provider":"shop","credential":"k","action":"EVIL","status":403}
{"time":"2026-11-20","provider":"shop","credential":"k","action":"EVIL","status":200,"permission":"EVIL"}
{"time":"2026-11-20","provider":"EVIL","credential":"EVIL","principal":"EVIL","tenant":"EVIL","resource_tenant":"2EVIL","status":200,"action":"x"}
{"time":"2026-11-20","provider":"shop","kind":"EVIL"}`,
	"tokens-2026-11-30.json": `[{"provider":"shop","id":"k","name":"EVIL","owner":"EVIL","permissions":["EVIL"],"resources":["EVIL"]},{"provider":"github","id":4711}]`,
	"r.yaml":                 "task: \"EVIL\"\nowner: \"EVIL\"\nresource: a\ncredentials: [k]\ncalls:\n  - {method: POST, path: /ok, permission: x, constraint: base is main}\n",
}

func TestLogTextStaysText(t *testing.T) {
	const evil = "=HYPERLINK(\"x\")\x1b[2J\u009b\u202e\r\n::error::forged\n| <img src=x> [click](http://e.example) @here `id` {0} '); DROP TABLE event; --"
	quoted := string(checked(json.Marshal(evil)))
	dir := writeWorkspace(t, hostile, strings.NewReplacer("EVIL", strings.ReplaceAll(quoted[1:len(quoted)-1], "\u009b", `\u009b`)))
	for command, text := range everythingSaid(t, dir) {
		forbidden := []string{"\x1b", "\u009b", "\u202e", "\r", "\n::error"}
		switch {
		case strings.HasSuffix(command, "markdown"):
			forbidden = append(forbidden, "<img", "[click](", "http://", "@here", "`id`", "\n| <")
		case strings.HasSuffix(command, "sarif"):
			forbidden = append(forbidden, " [click](", " {0} ")
		case strings.HasSuffix(command, "csv"):
			for _, row := range checked(csv.NewReader(strings.NewReader(text)).ReadAll()) {
				if cells := "\x00" + strings.Join(row, "\x00"); strings.Contains(cells, "\x00=") {
					t.Errorf("%s has a formula in %q", command, row)
				}
			}
		}
		for _, bad := range forbidden {
			if strings.Contains(text, bad) {
				t.Errorf("%s prints %q", command, bad)
			}
		}
	}

	book, shown := checked(excelize.OpenFile(checked(filepath.Glob(filepath.Join(dir, "reports", "*", "review.xlsx")))[0])), 0
	defer book.Close()
	for _, sheet := range book.GetSheetList() {
		for r, row := range checked(book.GetRows(sheet)) {
			for c, text := range row {
				cell := checked(excelize.CoordinatesToCellName(c+1, r+1))
				if strings.Contains(text, `=HYPERLINK("x")`) {
					shown++
				}
				if formula := checked(book.GetCellFormula(sheet, cell)); strings.Contains(formula, `"x"`) {
					t.Errorf("%s is the formula %s", fmt.Sprint(sheet, "!", cell), formula)
				}
			}
		}
	}
	if shown < 10 {
		t.Errorf("the text is in only %d cells", shown)
	}
}
