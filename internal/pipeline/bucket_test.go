package pipeline_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/scopedrift/scopedrift/fixtures"
	"github.com/scopedrift/scopedrift/internal/model"
)

const testKeyID, testKey = "test-reader", "test-reader-key"

func testClient(server string) *s3.Client {
	return s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &server, UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(testKeyID, testKey, ""),
	})
}

// relay stands between scopedrift and a server. before may answer in the server's place, and after sees each answer.
func relay(t *testing.T, server string, before func(http.ResponseWriter, *http.Request) bool, after func(body []byte)) string {
	target, err := url.Parse(server)
	must(t, err)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host // Signatures cover it, and Trino's links are made from it.
			if r.In.Header.Get("Accept-Encoding") == "gzip" {
				r.Out.Header.Del("Accept-Encoding")
			}
		},
		ModifyResponse: func(r *http.Response) error {
			body, err := io.ReadAll(r.Body)
			after(body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			return err
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !before(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	return front.URL
}

// bucket is a workspace with an S3 source, and a count of what its runs ask of the server.
type bucket struct {
	t                   *testing.T
	client              *s3.Client
	name, dir, endpoint string
	listed, fetched     atomic.Int64
	// refuse, if set, is part of the requests that are denied. Each fetch waits for gate, if set.
	refuse atomic.Pointer[string]
	gate   func()
}

var buckets atomic.Int64

func newBucket(t *testing.T, server string) *bucket {
	b := &bucket{t: t, client: testClient(server), name: fmt.Sprint("audit-", buckets.Add(1)), dir: t.TempDir()}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": testKeyID, "AWS_SECRET_ACCESS_KEY": testKey, "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	_, err := b.client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &b.name})
	must(t, err)
	b.endpoint = relay(t, server, func(w http.ResponseWriter, r *http.Request) bool {
		if part := b.refuse.Load(); part != nil && strings.Contains(r.URL.String(), *part) {
			w.WriteHeader(http.StatusForbidden)
			_, _ = fmt.Fprint(w, "<Error><Code>AccessDenied</Code></Error>")
			return true
		}
		if !r.URL.Query().Has("list-type") {
			if b.fetched.Add(1); b.gate != nil {
				b.gate()
			}
		}
		return false
	}, func(body []byte) { b.listed.Add(int64(bytes.Count(body, []byte("<Contents>")))) })
	b.configure("")
	return b
}

func (b *bucket) configure(more string) {
	putFile(b.t, filepath.Join(b.dir, "scopedrift.yaml"), fmt.Sprintf("sources:\n  - path: s3://%s/logs\n    endpoint: %s\n%s", b.name, b.endpoint, more))
}

func (b *bucket) path(key string) string { return "s3://" + b.name + "/logs/" + key }

func (b *bucket) put(key, text string) {
	b.t.Helper()
	_, err := b.client.PutObject(b.t.Context(), &s3.PutObjectInput{Bucket: &b.name, Key: aws.String("logs/" + key), Body: strings.NewReader(text)})
	must(b.t, err)
}

func (b *bucket) remove(key string) {
	_, err := b.client.DeleteObject(b.t.Context(), &s3.DeleteObjectInput{Bucket: &b.name, Key: aws.String("logs/" + key)})
	must(b.t, err)
}

func (b *bucket) putCall(key string, at time.Time) {
	b.put(key, shopCall(at, "/orders/1", `,"params":{"currency":"usd"}`))
}

// putDays writes an object for each day from oldest to newest days before the end, under a layout.
func (b *bucket) putDays(prefix, layout string, oldest, newest int) {
	for ago := oldest; ago >= newest; ago-- {
		at := end.Add(-time.Duration(ago)*day + time.Duration(len(prefix))*time.Minute)
		b.putCall(prefix+at.Format(layout)+fmt.Sprintf("/%d.json", ago), at)
	}
}

// want runs a night, and checks how many objects it accounts for and fetches. It returns how many it listed.
func (b *bucket) want(now time.Time, objects int, fetched int64) int64 {
	b.t.Helper()
	b.listed.Store(0)
	b.fetched.Store(0)
	inputs, loaded := loadedFrom(b.t, night(b.t, b.dir, now), b.path(""))
	if inputs != objects || loaded != int64(objects) || b.fetched.Load() != fetched {
		b.t.Errorf("%d inputs loaded %d events with %d fetches, want %d with %d", inputs, loaded, b.fetched.Load(), objects, fetched)
	}
	return b.listed.Load()
}

const (
	gitHubLayout, olderLayout, trailLayout = "2006/01/02/15/04", "2006/01/15/04", "2006/01/02"
	usEast                                 = "AWSLogs/111122223333/CloudTrail/us-east-1/"
)

var bucketCases = map[string]func(t *testing.T, b *bucket){
	"a night lists and reads what can be new": func(t *testing.T, b *bucket) {
		b.putDays("", gitHubLayout, 200, 1)
		b.want(end, 200, 200)
		b.putDays("", gitHubLayout, 0, 0)
		b.putCall("2026/11/25/23/59/late.json", end.Add(-5*day-time.Second))
		// One short page ahead of the settled days, and the days since.
		if listed := b.want(end.Add(day), 202, 2); listed > 60 {
			t.Errorf("listed %d of 202 objects", listed)
		}
		b.want(end.Add(day), 202, 0)
	},
	"a new region, a new account and older history": func(_ *testing.T, b *bucket) {
		b.putDays(usEast, trailLayout, 30, 1)
		b.putDays("AWSLogs/111122223333/CloudTrail/ap-southeast-2/", trailLayout, 30, 1)
		b.want(end, 60, 60)
		b.putDays("AWSLogs/111122223333/CloudTrail/eu-central-1/", trailLayout, 20, 19)
		b.putDays("AWSLogs/o-example/444455556666/CloudTrail/us-east-1/", trailLayout, 20, 19)
		b.putDays(usEast, trailLayout, 32, 31)
		b.want(end.Add(day), 66, 6)
	},
	"an outage of the stream, of scopedrift, and a date in the future": func(_ *testing.T, b *bucket) {
		b.putDays("", gitHubLayout, 60, 40)
		b.putCall("2099/01/01/00/00/odd.json", end.Add(-time.Hour))
		b.want(end, 22, 22)
		b.putDays("", gitHubLayout, 39, -20)
		b.want(end.Add(25*day), 82, 60)
	},
	"the layout without days, and none": func(_ *testing.T, b *bucket) {
		b.putDays("a/", olderLayout, 70, 10)
		b.putDays("bb/", "Jan-02", 70, 60)
		b.want(end, 72, 72)
		b.putDays("a/", olderLayout, 9, 1)
		b.putDays("bb/", "Jan-02", 59, 55)
		b.want(end.Add(day), 86, 14)
	},
	"later than the overlap": func(_ *testing.T, b *bucket) {
		b.putDays("", trailLayout, 40, 1)
		b.want(end, 40, 40)
		b.putCall("2026/11/05/late.json", end.Add(-25*day-time.Second))
		b.remove("2026/11/06/25.json")
		b.want(end.Add(day), 40, 0)
		b.want(end.Add(30*day), 40, 1)
		b.want(end.Add(31*day), 40, 0)
		b.putCall("2026/11/05/later.json", end.Add(-25*day-2*time.Second))
		b.configure("    overlap: 8d")
		b.want(end.Add(32*day), 41, 1)
	},
	"a failed night": func(t *testing.T, b *bucket) {
		wantUnreadable(t, night(t, b.dir, end), b.path(""), "nothing is there")
		b.putDays("", trailLayout, 40, 1)
		b.refuse.Store(new("/30.json"))
		wantUnreadable(t, night(t, b.dir, end), b.path("2026/11/01/30.json"), "AccessDenied")
		b.refuse.Store(new("list-type"))
		wantUnreadable(t, night(t, b.dir, end.Add(day)), b.path(""), "AccessDenied")
		b.refuse.Store(nil)
		b.want(end.Add(2*day), 40, 1)
	},
	"a longer retain and a newly named field": func(t *testing.T, b *bucket) {
		b.putDays("", trailLayout, 40, 1)
		b.configure("window: 10d\nretain: 10d")
		if _, loaded := loadedFrom(t, night(t, b.dir, end), b.path("")); loaded != 10 {
			t.Errorf("loaded %d events within retain, want 10", loaded)
		}
		b.configure("")
		b.want(end, 40, 30)
		b.remove("2026/11/01/30.json")
		putFile(t, filepath.Join(b.dir, "register.yaml"), shopRegister+"    constraint: currency is eur\n")
		result := night(t, b.dir, end)
		if result.Degraded || !slices.ContainsFunc(result.Report.Findings, func(f *model.Finding) bool { return f.Call == "POST /orders/{id}" && f.Count == 39 }) {
			t.Errorf("want the constraint broken by the 39 objects that remain, got degraded %v and %+v", result.Degraded, result.Report.Findings)
		}
		b.want(end, 39, 0)
	},
	"small objects are fetched side by side": func(t *testing.T, b *bucket) {
		b.putDays("", trailLayout, 24, 1)
		all := make(chan struct{})
		var waiting atomic.Int64
		b.gate = func() {
			if waiting.Add(1) == 24 {
				close(all)
			}
			select {
			case <-all:
			case <-time.After(10 * time.Second):
				t.Error("a fetch waited for the others in vain")
			}
		}
		b.want(end, 24, 24)
	},
	"the generator's findings": func(t *testing.T, b *bucket) {
		ws, err := fixtures.Generate(b.dir, fixtures.Spec{Seed: 3, End: end, Events: 6000, Files: 30, Tokens: 12, Registers: 8})
		must(t, err)
		b.configure(settingsOf(t, ws))
		b.put("large.json", strings.Repeat(shopCall(end.Add(-500*day), "/orders/1", ""), 10_000))
		takeLogs(t, ws.Dir, func(path string, content []byte) { b.put(path, string(content)) })
		must(t, ws.Rewind())
		night(t, ws.Dir, end.Add(-time.Hour))
		must(t, ws.Restore())
		report := night(t, ws.Dir, end).Report
		for _, fault := range ws.Check(report.Findings, report.Coverage) {
			t.Error(fault)
		}
		if !slices.ContainsFunc(report.Inputs, func(in model.Input) bool { return in.Path == b.path("large.json") && in.Records == 10_000 }) {
			t.Error("the large object was not read whole")
		}
	},
}

func settingsOf(t *testing.T, ws *fixtures.Workspace) string {
	text, err := os.ReadFile(filepath.Join(ws.Dir, "scopedrift.yaml"))
	must(t, err)
	return string(text)
}

// takeLogs moves the files out of a workspace's logs folder.
func takeLogs(t *testing.T, dir string, take func(path string, content []byte)) {
	logs := filepath.Join(dir, "logs")
	must(t, filepath.WalkDir(logs, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		take(filepath.ToSlash(path[len(logs)+1:]), content)
		return err
	}))
	must(t, os.RemoveAll(logs))
}

func testBuckets(t *testing.T, server string) {
	for name, run := range bucketCases {
		t.Run(name, func(t *testing.T) { run(t, newBucket(t, server)) })
	}
}

func TestBucket(t *testing.T) {
	server := httptest.NewServer(&fakeS3{objects: map[string][]byte{}})
	defer server.Close()
	testBuckets(t, server.URL)
}
