package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	_ "embed"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

//go:embed views.sql
var views string

// Views are those that a query may read.
var Views = []string{"calls", "credentials", "events", "finding_history", "findings", "inputs", "permissions", "tokens"}

// NeedsAnalysis reports whether a query may read the views that hold an analysis's results.
func NeedsAnalysis(query string) bool {
	return regexp.MustCompile(`(?i)\b(credentials|permissions)\b`).MatchString(query)
}

// Cursor takes a query's result.
type Cursor interface {
	Columns(names []string)
	// Row gets each value as text, or the whole row as one JSON object if the query asked for that.
	Row(values []sql.NullString) error
}

// Query runs one SELECT on the views. After it the store can reach no file and change no setting.
func (s *Store) Query(ctx context.Context, query string, analysis model.Tables, asJSON bool, cursor Cursor) error {
	if err := errors.Join(s.exec(ctx, views), s.offer(ctx, analysis)); err != nil {
		return err
	}
	if err := s.exec(ctx, "SET TimeZone = 'UTC'; SET preserve_insertion_order = true; SET enable_external_access = false; SET lock_configuration = true"); err != nil {
		return err
	}
	// The query function takes exactly one SELECT, so nothing else can ride along.
	selection := "COLUMNS(*)::VARCHAR"
	if asJSON {
		selection = "to_json(result)::VARCHAR"
	}
	rows, err := s.conn.QueryContext(ctx, "SELECT "+selection+" FROM query("+literal(query)+") result")
	if err != nil {
		return queryError(err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	cursor.Columns(names)
	values, dest := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range values {
		dest[i] = &values[i]
	}
	for rows.Next() {
		if err := errors.Join(rows.Scan(dest...), cursor.Row(values)); err != nil {
			return err
		}
	}
	return queryError(rows.Err())
}

// queryError drops DuckDB's pointer into the wrapped query, and its guesses at tables that are not for users.
func queryError(err error) error {
	if err == nil {
		return nil
	}
	text, _, _ := strings.Cut(err.Error(), "\n\nLINE ")
	switch {
	case strings.Contains(text, "Table with name"):
		text, _, _ = strings.Cut(text, "\n")
		text += " The views are " + strings.Join(Views, ", ") + "."
	case strings.Contains(text, "Expected a single SELECT"):
		text = "query is read-only: it takes a single SELECT statement"
	}
	return errors.New(text)
}

func (s *Store) offer(ctx context.Context, t model.Tables) error {
	when := func(at time.Time) driver.Value {
		if at.IsZero() {
			return nil
		}
		return at
	}
	list := func(items []string) driver.Value {
		if items == nil {
			return nil
		}
		return items
	}
	return errors.Join(
		fill(ctx, s, "credentials", `provider VARCHAR, credential VARCHAR, type VARCHAR, name VARCHAR, owner VARCHAR, team VARCHAR, state VARCHAR,
			tasks VARCHAR[], orgs VARCHAR[], permissions VARCHAR[], resources VARCHAR[], created_at TIMESTAMP, last_used_at TIMESTAMP,
			expires_at TIMESTAMP, listed_at TIMESTAMP, succeeded BIGINT, refused BIGINT`, t.Credentials, func(c *model.CredentialRow) []driver.Value {
			return []driver.Value{
				c.Provider, c.Label(), c.Type, c.Name, c.Owner, c.Team, string(c.State), list(c.Tasks), list(c.Orgs), list(c.Permissions), list(c.Resources),
				when(c.Created), when(c.LastUsed.At), when(c.Expires.At), when(c.Listed), c.Succeeded, c.Refused,
			}
		}),
		fill(ctx, s, "permissions", `provider VARCHAR, credential VARCHAR, name VARCHAR, permission VARCHAR, declared VARCHAR, use VARCHAR,
			calls BIGINT, last_used_at TIMESTAMP, note VARCHAR`, t.Permissions, func(p *model.PermissionRow) []driver.Value {
			c := p.Credential
			return []driver.Value{c.Provider, c.Label(), c.Name, p.Permission, string(p.Declared), string(p.Use), p.Calls, when(p.LastUsed), p.Note}
		}))
}

// OnTask lists, in order, the events up to the reader's time that name an A2A task.
func (e *Events) OnTask(ctx context.Context, task string) ([]model.Use, error) {
	return e.list(ctx, "SELECT "+grouped+", '', '', task, '' FROM event WHERE a2a = 1 AND task = ? AND time <= ? GROUP BY actor, call, task ORDER BY min(time), min(kind)", task, e.to)
}
