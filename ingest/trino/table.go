// Package trino reads a log that lies in a lake. Trino scans, deduplicates and groups one day at a time, and hands
// back the provider's own records, each with the number of events that it stands for.
package trino

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/trinodb/trino-go-client/trino"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
)

// Scheme starts the path of every day: trino://CATALOG.SCHEMA.TABLE/DAY.
const Scheme = "trino://"

const (
	// noDay names the rows whose day is NULL.
	noDay = "(no day)"
	// maxSplits keeps a query well under Trino's default limit of a million characters.
	maxSplits = 20_000
	// A coordinator answers each poll within seconds, however long the query runs.
	silence = 2 * time.Minute
)

// Options are what a run tells a table.
type Options struct {
	// From and AsOf are the ends of the window. No group lies across either.
	From, AsOf time.Time
	// Providers are those with paths of their own, in which a number need not be an id.
	Providers []string
}

// Table is a log in a lake, as one file for each day. It implements source.Remote.
type Table struct {
	settings  config.Trino
	options   Options
	db        *sql.DB
	transport *http.Transport
	detail    map[string]detail
}

// detail is what must come back singly from a day: the groups that hold one of some events, or all.
type detail struct {
	// marks stand for the events' times and ids, so that no text from a log enters a query. Two events with one
	// mark only bring one more group back singly.
	marks []int64
	all   bool
}

// NewTable sends nothing until it is listed.
func NewTable(settings config.Trino, options Options) *Table {
	return &Table{settings: settings, options: options, detail: map[string]detail{}}
}

// Name implements source.Remote.
func (t *Table) Name() string { return Scheme + t.settings.Table + "/" }

func (t *Table) day(path string) string { return strings.TrimPrefix(path, t.Name()) }

// Split has later readings of a day bring back singly the group that holds an event.
func (t *Table) Split(path string, at time.Time, id string) {
	d := t.detail[path]
	if d.all = d.all || len(d.marks) == maxSplits; !d.all {
		d.marks = append(d.marks, at.UnixMicro()^int64(crc32.ChecksumIEEE([]byte(id))))
	}
	t.detail[path] = d
}

// Ungroup has them bring back every event singly.
func (t *Table) Ungroup(path string) { t.detail[path] = detail{all: true} }

func (t *Table) connect() error {
	s := t.settings
	address, err := url.Parse(strings.TrimSuffix(s.URL, "/"))
	if err != nil {
		return err
	}
	if variable := cmp.Or(s.PasswordEnv, s.TokenEnv); variable != "" && os.Getenv(variable) == "" {
		return fmt.Errorf("the environment variable %s is not set", variable)
	}
	user := cmp.Or(s.User, "scopedrift")
	if address.User = url.User(user); s.PasswordEnv != "" {
		address.User = url.UserPassword(user, os.Getenv(s.PasswordEnv))
	}
	t.transport = http.DefaultTransport.(*http.Transport).Clone()
	connector, err := trino.NewConnector(&trino.Config{
		ServerURI: address.String(), AccessToken: os.Getenv(s.TokenEnv), Source: "scopedrift", TimeZone: "UTC",
		HTTPClient: &http.Client{Transport: guard{t.transport, address.Hostname()}, Timeout: silence},
	})
	if err == nil {
		t.db = sql.OpenDB(connector)
	}
	return err
}

// guard keeps a password or token from following a coordinator's links to another host or onto plain http, which
// is where they lead if it does not know that it stands behind a proxy.
type guard struct {
	http.RoundTripper
	host string
}

func (g guard) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("Authorization") != "" && (r.URL.Scheme != "https" || !strings.EqualFold(r.URL.Hostname(), g.host)) {
		return nil, errors.New("the sign-in is sent only to url's host, over https: behind a proxy, set http-server.process-forwarded=true in Trino")
	}
	return g.RoundTripper.RoundTrip(r)
}

// Close implements source.Remote.
func (t *Table) Close() error {
	if t.db == nil {
		return nil
	}
	defer t.transport.CloseIdleConnections()
	return t.db.Close()
}

// each scans a query's rows into dest until row returns false. The query's last column is its number of rows: the
// client can end a result that was cut off as it ends a whole one.
func (t *Table) each(ctx context.Context, query string, dest []any, row func() bool) (int64, error) {
	rows, err := t.db.QueryContext(ctx, query)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var seen, total int64
	for dest = append(dest, &total); rows.Next(); {
		if err := rows.Scan(dest...); err != nil {
			return seen, err
		}
		if seen++; !row() {
			return seen, nil
		}
	}
	if err := rows.Err(); err != nil || seen == total {
		return seen, err
	}
	return seen, fmt.Errorf("the result ended after %d of its %d rows", seen, total)
}

// List implements source.Remote. A table has no modification times, so a day's stands for the checksum of its
// rows and of the format that they are read as; its size is that of their text.
func (t *Table) List(ctx context.Context, skip model.PathRanges) ([]ingest.File, error) {
	if err := t.connect(); err != nil {
		return nil, err
	}
	var (
		files          []ingest.File
		day            sql.NullString
		size, checksum int64
	)
	_, err := t.each(ctx, t.daysQuery(skip), []any{&day, &size, &checksum}, func() bool {
		if !day.Valid {
			day.String = noDay
		}
		files = append(files, t.File(ctx, t.Name()+day.String, size, time.UnixMicro(1+checksum&(1<<50-1)).UTC()))
		return true
	})
	return files, err
}

// File implements source.Remote.
func (t *Table) File(ctx context.Context, path string, size int64, modified time.Time) ingest.File {
	all := func(yield func(ingest.Row, error) bool) {
		var (
			row           ingest.Row
			copies, until int64
		)
		wanted := true
		seen, err := t.each(ctx, t.dayQuery(t.day(path), t.detail[path]), []any{&row.JSON, &copies, &row.Weight, &row.Duplicates, &until}, func() bool {
			for row.Until = time.UnixMicro(until).UTC(); copies > 0 && wanted; copies-- {
				wanted = yield(row, nil)
			}
			return wanted
		})
		if err == nil && seen == 0 {
			err = errGone
		}
		if err != nil && wanted {
			yield(ingest.Row{}, err)
		}
	}
	return ingest.File{Path: path, Size: size, Modified: modified, Replaces: true, Rows: &ingest.Rows{Format: logs[t.settings.Format].format, All: all}}
}

var errGone = fmt.Errorf("the day has no rows any more: %w", fs.ErrNotExist)

var dayValue = regexp.MustCompile(`^(\d{4})[-/]?(\d\d)[-/]?(\d\d)`)

// Period implements source.Calendar.
func (t *Table) Period(path string) (stream string, end time.Time) {
	if m := dayValue.FindStringSubmatch(t.day(path)); m != nil {
		if start, err := time.Parse("20060102", m[1]+m[2]+m[3]); err == nil {
			return t.Name(), start.Add(model.Day)
		}
	}
	return "", time.Time{}
}
