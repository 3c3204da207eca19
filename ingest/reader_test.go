package ingest_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/scopedrift/scopedrift/ingest/ingesttest"
	"github.com/scopedrift/scopedrift/internal/model"
)

func read(t *testing.T, path, text string) *ingesttest.Result {
	t.Helper()
	return ingesttest.Read(t, path, []byte(text), nil)
}

func packed(text string, open func(io.Writer) io.WriteCloser) string {
	var out bytes.Buffer
	w := open(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func gzipped(text string) string {
	return packed(text, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
}

func zstded(text string) string {
	return packed(text, func(w io.Writer) io.WriteCloser {
		z, _ := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest))
		return z
	})
}

func workbook(t *testing.T, rows ...[]any) string {
	book := excelize.NewFile()
	_, _ = book.NewSheet("Data")
	_ = book.SetCellStr("Sheet1", "A1", "Exported for the quarterly review")
	for i, row := range rows {
		cell, _ := excelize.CoordinatesToCellName(1, i+1)
		_ = book.SetSheetRow("Data", cell, &row)
	}
	out, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEventsHoweverSaved(t *testing.T) {
	const line = `{"time":"2026-11-30T14:05:00Z","provider":"shop","credential":"4711","method":"POST","path":"/orders/7","status":201,"source_ip":"192.0.2.1","params":{"base":"main"}}`
	const csv = "time,provider,credential,method,path,status,source_ip,params\n2026-11-30T14:05:00Z,shop,4711,POST,/orders/7,201,192.0.2.1,\"{\"\"base\"\":\"\"main\"\"}\"\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.NewReplacer(",", "\t", "\n", "\r\n").Replace(csv))
	want := read(t, "a.jsonl", line).Events
	if len(want) != 1 || want[0].Call.Route != "/orders/{id}" || want[0].Args != "7" || want[0].Call.Outcome != model.OK || want[0].Detail.Params["base"][0] != "main" {
		t.Fatalf("got %+v", want)
	}
	for name, text := range map[string]string{
		"array": "[" + line + "]", "envelope": `{"count":1,"events":[` + line + `]}`, "gzip": gzipped(line), "zstd": zstded(csv), "csv": csv,
		"carriage returns": strings.ReplaceAll(csv, "\n", "\r"), "byte-order mark": "\uFEFF" + line, "UTF-16": utf16,
		"keys in other case": strings.NewReplacer(`"time"`, `"Time"`, `"source_ip"`, `"sourceIp"`, "POST", "post", "shop", "Shop").Replace(line),
		"title and semicolons": "sep=;\nAccess log, November\n\nTime (UTC);PROVIDER;Credential;Method;Path;Status;Source IP;Params\n" +
			`30.11.2026 14:05;shop;4711.0; POST ;/orders/7;201;192.0.2.1;"{""base"": ""main""}"` + "\n;;;;\n",
		"workbook": workbook(t, []any{"Access log"}, nil, []any{"Time", "Provider", "Credential", "Method", "Path", "Status", "Source IP", "Params"},
			[]any{time.Date(2026, 11, 30, 14, 5, 0, 0, time.UTC), "shop", 4711, "POST", "/orders/7", 201, "192.0.2.1", `{"base":"main"}`}),
	} {
		got := read(t, "no-extension", text)
		if diff := cmp.Diff(want, got.Events); diff != "" || got.Status != model.Read || got.Format != "neutral-events" || len(got.Problems) > 0 {
			t.Errorf("%s: %+v\n%s", name, got.Input, diff)
		}
	}
}

func TestEveryFileIsAccountedFor(t *testing.T) {
	const event = `{"time":"2026-11-30T14:05:00Z","provider":"shop"}` + "\n"
	long := gzipped(strings.Repeat(event, 3) + strings.Repeat(`{"time":"2026-11-30T14:05:00Z","provider":"shop","id":"`+strings.Repeat("x", 999)+"\"}\n", 500))
	for _, c := range []struct {
		path, text string
		status     model.InputStatus
		says       string
	}{
		{"README.md", "# Logs\n\n```yaml\ntask: t\ncalls: []\n```\n", model.Skipped, "a document"},
		{"package.json", `{"name":"x","version":"1"}`, model.Skipped, "no field of a log"},
		{"ci.yml", "steps:\n  - task: Build@1\n", model.Skipped, "not a register"},
		{"logo.png", "\x89PNG\x00\x00", model.Skipped, "binary"},
		{"empty.log", "", model.Skipped, "empty"},
		{"lunch.csv", "dish,price\nsoup,4\n", model.Skipped, "not an input"},
		{"findings.json", `{"schema":1,"findings":[]}`, model.Skipped, "a report"},
		{"page.json", "[]", model.Read, ""},
		{"notes.txt", "task: t\ncalls: []\n", model.Read, ""},
		{"r.json", `{"task":"t","calls":[]}`, model.Read, ""},
		{"events.csv", "timestamp,credential\n2026-11-30,1\n", model.Unreadable, "need time and provider"},
		{"other.json", `{"timestamp":1,"level":"info"}`, model.Unreadable, `"timestamp", "level"`},
		{"reply.json", `{"message":"Bad credentials","documentation_url":"x"}`, model.Unreadable, "error reply"},
		{"app.log", "something happened\n", model.Unreadable, "no known format"},
		{"logs.parquet", "PAR1\x00\x00", model.Unreadable, "binary format"},
		{"logs.zip", "PK\x03\x04", model.Unreadable, "unpack an archive"},
		{"twice.csv", "provider,id,ID\nshop,1,2\n", model.Unreadable, "two columns are named id"},
		{"stub.gz", "\x1f\x8b\x08", model.Unreadable, "cut short"},
		{"cut.gz", long[:len(long)*2/3], model.PartlyRead, "ends early"},
		{"first-bad.jsonl", "ime\":1}\n" + event, model.PartlyRead, "first-bad.jsonl:1: not a JSON object"},
		{"second-bad.jsonl", event + `{"time":"03/04/2026","provider":"shop"}`, model.PartlyRead, "second-bad.jsonl:2: time: \"03/04/2026\" could be day first"},
		{"field.jsonl", `{"time":"2026-11-30","provider":"shop","status":"fine"}`, model.Read, "field.jsonl:1: status was left out"},
		{"bomb.zst", zstded(event + strings.Repeat(" ", 300<<20)), model.PartlyRead, "past the limit"},
	} {
		got := read(t, c.path, c.text)
		if got.Status != c.status || !strings.Contains(got.Reason+strings.Join(got.Problems, "\n"), c.says) || c.status == model.PartlyRead && got.Rejected != 1 {
			t.Errorf("%s: got %+v", c.path, got.Input)
		}
	}
}

func TestSnapshotTime(t *testing.T) {
	const sheet = "provider,id\nshop,1\n"
	day := func(d int) time.Time { return time.Date(2026, 11, d, 0, 0, 0, 0, time.UTC) }
	for _, c := range []struct {
		path, text string
		want       model.Taken
	}{
		{"tokens-2026-11-03.csv", sheet, model.Taken{Time: day(3), Precision: model.Dated}},
		{"2026-11-01/2026/11/04/t.csv", sheet, model.Taken{Time: day(4), Precision: model.Dated}},
		{"t_20261105.csv", sheet, model.Taken{Time: day(5), Precision: model.Dated}},
		{"2026-11-06T020000Z/t.csv", sheet, model.Taken{Time: day(6).Add(2 * time.Hour), Precision: model.Exact}},
		{"2026-11-01.csv", "provider,id,as_of\nshop,1,2026-11-07 03:00\n", model.Taken{Time: day(7).Add(3 * time.Hour), Precision: model.Exact}},
		{"account-120261105999.csv", sheet, model.Taken{Time: ingesttest.Modified, Precision: model.Modified}},
	} {
		if got := read(t, c.path, c.text).Pages[0].Taken; !got.Time.Equal(c.want.Time) || got.Precision != c.want.Precision {
			t.Errorf("%s: got %+v", c.path, got)
		}
	}
}

func TestBlankIsNeverAndMissingIsUnknown(t *testing.T) {
	tokens := read(t, "t.csv", "provider,id,last used at,permissions\nshop,1,,a:read b:write\nshop,2,Never,\nshop,3,03/04/2026,\n").Tokens()
	if !tokens[0].LastUsed.Never() || !tokens[1].LastUsed.Never() || tokens[2].LastUsed.Known || tokens[0].Expires.Known ||
		len(tokens[0].Permissions) != 2 || tokens[1].Permissions != nil {
		t.Errorf("got %+v", tokens)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		`{"time":1796047500,"provider":"p","kind":"call","path":"/a?b=%zz","operation":"GetTask","artifacts":[{}],"push_url":"x://a@b"}`,
		"title\nprovider;id;permissions\np;1;a: read", "task: t\ncalls: []", `{"scopedrift_snapshot":{"provider":"p"}}{"provider":"p","task":1,"tenant":2}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if got := ingesttest.Read(t, "input.json", data, nil); got.Status != model.Read && got.Reason == "" && len(got.Problems) == 0 {
			t.Fatalf("no reason is given: %+v", got.Input)
		}
	})
}
