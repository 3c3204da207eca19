//go:build trino

package pipeline_test

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trinodb/trino-go-client/trino"

	"github.com/scopedrift/scopedrift/fixtures"
	"github.com/scopedrift/scopedrift/fixtures/awsgen"
	"github.com/scopedrift/scopedrift/internal/model"
)

// realLake is a Trino with only the hive plugin, over gzipped JSON in a folder.
type realLake struct {
	address, dir string
	db           *sql.DB
	files        int
}

func startTrino(t *testing.T) *realLake {
	home, java := installed(t, "SCOPEDRIFT_TRINO_HOME", "Trino"), installed(t, "SCOPEDRIFT_JAVA", "Java 17")
	dir, port := t.TempDir(), freePorts(t, 1)[0]
	l := &realLake{address: fmt.Sprintf("http://127.0.0.1:%d", port), dir: dir}
	// With no jmx.rmiregistry.port there is no JMX listener, and discovery shares the one HTTP port.
	putFile(t, filepath.Join(dir, "etc/config.properties"), fmt.Sprintf(`coordinator=true
node.environment=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
node.external-address=127.0.0.1
http-server.http.port=%d
http-server.log.enabled=false
discovery.uri=%s
tracing.enabled=false
web-ui.enabled=false
task.concurrency=1
query.max-history=10
query.min-expire-age=10s
plugin.dir=plugin
`, port, l.address))
	putFile(t, filepath.Join(dir, "etc/catalog/hive.properties"), "connector.name=hive\nhive.metastore=file\nhive.security=allow-all\nhive.metastore.catalog.dir=file://"+dir+"/metastore\n")
	must(t, os.Mkdir(filepath.Join(dir, "plugin"), 0o700))
	must(t, os.Symlink(filepath.Join(home, "plugin/hive"), filepath.Join(dir, "plugin/hive")))
	connector, err := trino.NewConnector(&trino.Config{ServerURI: fmt.Sprintf("http://test@127.0.0.1:%d", port), RequestRetryMaxAttempts: new(1)})
	must(t, err)
	l.db = sql.OpenDB(connector)
	t.Cleanup(func() { _ = l.db.Close() })
	startServer(t, dir, func() error {
		// The coordinator takes statements some seconds before it has found itself as a node that can read a table.
		for _, statement := range []string{
			"CREATE SCHEMA IF NOT EXISTS hive.audit", "CREATE TABLE IF NOT EXISTS hive.audit.ready AS SELECT 1 AS one", "SELECT * FROM hive.audit.ready",
		} {
			if _, err := l.db.ExecContext(t.Context(), statement); err != nil {
				return err
			}
		}
		return nil
	}, java, "-cp", filepath.Join(home, "lib/*"), "-Xmx1500m", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m", "-Djdk.attach.allowAttachSelf=true",
		"-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir="+dir, "-Dconfig=etc/config.properties", "io.trino.server.TrinoServer")
	return l
}

func (l *realLake) url() string { return l.address }

func (l *realLake) folder(table, day string) string { return filepath.Join(l.dir, table, "dt="+day) }

func (l *realLake) write(t *testing.T, table, day, text string) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, _ = io.WriteString(zip, text) // Close returns the first error.
	must(t, zip.Close())
	l.files++
	putFile(t, filepath.Join(l.folder(table, day), fmt.Sprint(l.files, ".json.gz")), packed.String())
}

func (l *realLake) register(t *testing.T, table string) {
	for _, statement := range []string{
		fmt.Sprintf(`CREATE TABLE IF NOT EXISTS hive.audit.%s (line varchar, dt date)
			WITH (format = 'TEXTFILE', partitioned_by = ARRAY['dt'], external_location = 'file://%s/%[1]s')`, table, l.dir),
		fmt.Sprintf("CALL hive.system.sync_partition_metadata('audit', '%s', 'FULL')", table),
	} {
		_, err := l.db.ExecContext(t.Context(), statement)
		must(t, err)
	}
}

func (l *realLake) put(t *testing.T, table, day, text string) {
	l.write(t, table, day, text)
	l.register(t, table)
}

func (l *realLake) drop(t *testing.T, table, day string) {
	must(t, os.RemoveAll(l.folder(table, day)))
	l.register(t, table)
}

func (l *realLake) damage(t *testing.T, table, day string) (string, func()) {
	path := filepath.Join(l.folder(table, day), "damaged.json.gz")
	putFile(t, path, "this is not gzip")
	return "damaged.json.gz", func() { must(t, os.Remove(path)) }
}

func TestTrino(t *testing.T) {
	l := startTrino(t)
	testLakes(t, l)
	t.Run("odd records", func(t *testing.T) { testOddRecords(newTwins(t, l)) })
	t.Run("CloudTrail", func(t *testing.T) { testTrail(newTwins(t, l)) })
	t.Run("names are quoted", func(t *testing.T) {
		w := newTwins(t, l)
		w.add(yesterday, hourly(yesterday, "/orders/", ""))
		putFile(t, filepath.Join(w.lake, "scopedrift.yaml"), "sources:\n"+strings.Replace(w.source(w.table, "neutral"), "line", `'line" || "line'`, 1))
		wantUnreadable(t, night(t, w.lake, end), w.path(""), "cannot be resolved")
	})
	t.Run("the generator's workspace", func(t *testing.T) { testGeneratedLake(newTwins(t, l), l) })
}

func testOddRecords(w *twins) {
	w.both("register.yaml", shopRegister)
	calls := hourly(yesterday, "/refunds/", "")
	noID := strings.ReplaceAll(hourly(yesterday, "/reports/", ""), `"id":`, `"note":"","user_agent":`)
	zoned := strings.ReplaceAll(hourly(yesterday, "/invoices/", ""), `Z"`, `+05:30"`)
	w.add(yesterday, calls+noID+noID+zoned+
		strings.ReplaceAll(strings.SplitAfter(calls, "\n")[5], `"status"`, `"unread":1,"status"`)+
		strings.ReplaceAll(hourly(yesterday, "/accounts/x/", ""), "T", " ")+
		hourly(yesterday, "/nameless/y/", `,"provider":""`)+
		hourly(yesterday, "/a/../tasks/", `,"operation":"GetTask"`)+
		strings.NewReplacer("POST", "GET", `"status":200`, `"status":404,"operation":"GetTask"`).Replace(hourly(yesterday, "/tasks/", ""))+
		hourly(yesterday, "/poll/one/task/x/", `,"operation":"GetTask","Task":"t-1","outcome":"not_found"`)+
		hourly(yesterday, "/mint/token/z/", `,"Kind":"issued"`)+
		"not JSON\n\n"+`{"time":"2026-11-30T25:00:00Z","provider":"shop"}`+"\n")
	w.wantCount(w.same(end), model.ScopeCreep, 48)
}

func testTrail(w *twins) {
	putFile(w.t, filepath.Join(w.lake, "scopedrift.yaml"), "sources:\n"+w.source(w.table, "cloudtrail"))
	w.both("register.yaml", "task: read reports\nprovider: aws\ncredentials: ["+awsgen.KeyID(2)+"]\ncalls:\n  - action: s3:ListBucket\n")
	user := func(n int) awsgen.Identity {
		return awsgen.AsUser(awsgen.Account, fmt.Sprint("agent-", n), awsgen.KeyID(n))
	}
	role := awsgen.AsRole(awsgen.Account, "task", awsgen.SessionID(1))
	records := []awsgen.Record{
		awsgen.AssumeRole(yesterday, user(1), awsgen.RoleARN(awsgen.Account, "task"), awsgen.SessionID(1), 12*time.Hour),
		awsgen.DeleteAccessKey(yesterday.Add(8*time.Hour+time.Minute), user(3), "agent-1", awsgen.KeyID(1)),
	}
	for i := range 100 {
		at := yesterday.Add(time.Duration(i+1) * 6 * time.Minute)
		records = append(records,
			awsgen.Call(at, user(1), "ssm:GetParameter", awsgen.Params{"name": "/app/mode"}),
			awsgen.Call(at, role, "dynamodb:DescribeTable", awsgen.Params{"tableName": "orders"}),
			awsgen.Call(at, user(2), "s3:GetObject", awsgen.Params{"bucketName": "reports", "key": fmt.Sprint("daily/", i)}).AsData(),
			awsgen.Call(at, user(2), "kms:Decrypt", awsgen.Params{"keyId": "main"}).Failing("AccessDenied"))
	}
	w.add(yesterday, string(awsgen.Trail(records...)))
	w.add(yesterday, string(awsgen.Trail(records[:50]...)))
	result := w.same(end)
	w.wantCount(result, model.ScopeCreep, 100)
	w.wantCount(result, model.FailedRevocations, 19)
	// The revoked key's calls and its session's are read again singly. The other key's, at the same times, are not.
	w.wantTraffic(2, 1+(2+4*2)+(2+200+2*2))
}

// testGeneratedLake has partitions of ten days, since each costs a query or two.
func testGeneratedLake(w *twins, l *realLake) {
	t := w.t
	var workspaces []*fixtures.Workspace
	for _, dir := range []string{w.files, w.lake} {
		ws, err := fixtures.Generate(dir, fixtures.Spec{Seed: 7, End: end, Events: 200_000, Files: 30, Tokens: 12, Registers: 8})
		must(t, err)
		must(t, ws.Rewind())
		workspaces = append(workspaces, ws)
	}
	// GitLab's logs have no lake format, and testTrail covers CloudTrail.
	partitions, kept := map[[2]string][]string{}, exports{}
	takeLogs(t, w.lake, func(path string, content []byte) {
		if strings.HasPrefix(path, "gitlab/") || strings.HasPrefix(path, "aws/") {
			kept["logs/"+path] = content
			return
		}
		table := "neutral"
		if strings.HasPrefix(path, "github/") {
			zip, err := gzip.NewReader(bytes.NewReader(content))
			must(t, err)
			content, err = io.ReadAll(zip)
			must(t, err)
			table = "github"
		}
		for line := range strings.Lines(string(content)) {
			var e struct {
				Time   time.Time
				Millis int64 `json:"@timestamp"`
			}
			if must(t, json.Unmarshal([]byte(line), &e)); e.Millis > 0 {
				e.Time = time.UnixMilli(e.Millis)
			}
			key := [2]string{table, model.Date(e.Time.UTC().Truncate(10 * day))}
			partitions[key] = append(partitions[key], line)
		}
	})
	kept.saveIn(t, w.lake)
	var records int
	for key, lines := range partitions {
		l.write(t, key[0], key[1], strings.Join(lines, ""))
		records += len(lines)
	}
	l.register(t, "github")
	l.register(t, "neutral")
	putFile(t, filepath.Join(w.lake, "scopedrift.yaml"), settingsOf(t, workspaces[1])+"sources:\n"+w.source("github", "github")+w.source("neutral", "neutral"))

	w.same(end.Add(-time.Hour))
	t.Logf("first run: %d rows crossed the wire for %d records, in %d readings of %d partitions", w.rows.Load(), records, w.days.Load(), len(partitions))
	for _, ws := range workspaces {
		must(t, ws.Restore())
	}
	report := w.same(end).Report
	t.Logf("after the registers' edits: %d rows in %d readings; %d findings", w.rows.Load(), w.days.Load(), len(report.Findings))
	for _, fault := range workspaces[1].Check(report.Findings, report.Coverage) {
		t.Error(fault)
	}
}
