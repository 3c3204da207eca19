package collect

import (
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	gh "github.com/google/go-github/v93/github"

	"github.com/scopedrift/scopedrift/internal/config"
)

const (
	exportHeader    = "X-GitHub-Enterprise-Credentials-"
	exportSeconds   = 30 * 60 // to be built, and again for each try at downloading it
	exportPollEvery = 5
	maxExportBytes  = 4 << 30
)

var errExportPending = errors.New("the export was not ready after 30 minutes; collect again later")

type exportJob struct {
	ID     string `json:"export_id"`
	Status string `json:"status"`
	AsOf   string `json:"as_of"`
}

// credentialExport has GitHub build the enterprise's credential inventory, and saves it if it is whole.
func (g githubCollector) credentialExport(ctx context.Context, s *Source, client *githubClient) error {
	exports := "enterprises/" + s.Tenant + "/credentials/exports"
	requested := g.Now()
	job, err := startExport(ctx, client, exports)
	if err != nil {
		return fmt.Errorf("start the export: %w", err)
	}
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		// Each try asks for the link again, since it is short-lived.
		err := client.call(ctx, exportSeconds, func(ctx context.Context) (*http.Response, error) {
			resp, err := sendToGitHub(ctx, client.direct, http.MethodGet, exports+"/"+url.PathEscape(job.ID), &job)
			if _, ready := errors.AsType[*gh.RedirectionError](err); ready {
				return g.downloadExport(ctx, s, resp, exportTime(job.AsOf, resp.Header, requested))
			}
			return resp, err
		})
		switch {
		case err != nil || len(s.Files) > 0:
			return struct{}{}, backoff.Permanent(err)
		case job.Status == "error":
			return struct{}{}, backoff.Permanent(errors.New("GitHub could not build the export; collect again later"))
		}
		return struct{}{}, errExportPending
	}, backoff.WithBackOff(backoff.NewConstantBackOff(exportPollEvery*g.second)),
		backoff.WithMaxTries(exportSeconds/exportPollEvery), backoff.WithMaxElapsedTime(0))
	return err
}

func startExport(ctx context.Context, client *githubClient, exports string) (job exportJob, err error) {
	err = client.call(ctx, requestSeconds, func(ctx context.Context) (*http.Response, error) {
		resp, err := sendToGitHub(ctx, client.direct, http.MethodPost, exports, &job)
		if accepted, ok := errors.AsType[*gh.AcceptedError](err); ok {
			return resp, json.Unmarshal(accepted.Raw, &job)
		}
		if resp != nil && resp.StatusCode == http.StatusTooManyRequests {
			if _, stated := statedWait(resp.Header, client.Now()); !stated {
				return resp, backoff.Permanent(fmt.Errorf("%w; GitHub allows only a few exports a day, so collect this source less often", err))
			}
		}
		return resp, err
	})
	if err == nil && job.ID == "" {
		err = errors.New("the reply has no export_id")
	}
	return job, err
}

// exportTime is the time that an export speaks for. Its as_of is optional, and not RFC 3339 in GitHub's example.
func exportTime(asOf string, h http.Header, requested time.Time) time.Time {
	stated := cmp.Or(asOf, h.Get(exportHeader+"Generated-At"))
	for _, layout := range []string{"2006-01-02 15:04:05 UTC", time.RFC3339} {
		if t, err := time.Parse(layout, stated); err == nil {
			return t
		}
	}
	return requested
}

// downloadExport follows the redirect of a finished export, without the credential: the link is signed.
func (g githubCollector) downloadExport(ctx context.Context, s *Source, ready *http.Response, asOf time.Time) (*http.Response, error) {
	flagged := func(name string) bool { return ready.Header.Get(exportHeader+name) == "true" }
	omitted := ready.Header.Get(exportHeader + "Sources-Unavailable")
	if flagged("Truncated") || flagged("Incomplete-Results") || omitted != "" {
		// A CSV cannot say that it is partial, and the credentials that it lacks would pass for revoked.
		return ready, fmt.Errorf("GitHub marks the export as partial (%s), so it is not saved", cmp.Or(omitted, "rows are missing"))
	}
	link, err := ready.Location()
	if err != nil {
		return ready, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, link.String(), nil)
	if err != nil {
		return ready, err
	}
	anonymous := http.Client{Transport: fence{
		next: g.network,
		admits: func(u *url.URL) bool {
			return config.IsPrivateInTransit(u) && (u.Scheme == "https" || g.server.api.Scheme == "http")
		},
		rule:     "the export is downloaded over https only",
		maxBytes: maxExportBytes,
	}}
	resp, err := anonymous.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		// The status is the storage host's. It says nothing of our credential, and a fresh link may mend it.
		return nil, fmt.Errorf("download the export from %s: %s", origin(link), resp.Status)
	}
	err = g.files.save(s, func(file io.Writer) (string, error) {
		rows, err := countExportRows(io.TeeReader(resp.Body, file))
		if err != nil {
			return "", fmt.Errorf("download the export: %w", err)
		}
		s.Records = rows
		return s.snapshotPath(asOf, ".csv"), nil
	})
	if err == nil && (flagged("Metadata-Incomplete") || flagged("Expiry-Incomplete")) {
		s.warn("the export lists every credential, but GitHub left the permissions or expiry of some blank")
	}
	return resp, err
}

// countExportRows reads to the end, and fails on anything but a well-formed credential inventory.
func countExportRows(content io.Reader) (int, error) {
	table := csv.NewReader(content)
	header, err := table.Read()
	if err != nil {
		return 0, err
	}
	// The first name may follow a byte order mark.
	if !slices.ContainsFunc(header, func(name string) bool { return strings.HasSuffix(name, "credential_type") }) {
		return 0, errors.New("it has no credential_type column")
	}
	for rows := 0; ; rows++ {
		if _, err := table.Read(); errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return 0, err
		}
	}
}
