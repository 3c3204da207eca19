// Package store keeps events, snapshots and the history of findings in one DuckDB file.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"
)

// FormatVersion is the version of the tables in schema.sql and review.sql.
const FormatVersion = 1

// LockWait is how long Open waits for another run by default.
const LockWait = time.Minute

//go:embed schema.sql
var schema string

//go:embed review.sql
var reviewSchema string

// ErrNoStore is returned on opening for reading a store that no run has made.
var ErrNoStore = errors.New("there is no store yet")

// Options say how to open a store.
type Options struct {
	ReadOnly bool
	// Waiting, if set, is called once if another run holds the store.
	Waiting  func()
	LockWait time.Duration
}

// Store is an open store. It is not safe for concurrent use, except where a method says so.
type Store struct {
	path string
	lock *flock.Flock
	db   *sql.DB
	conn *sql.Conn
	dict *dictionaries
}

// Open locks and opens the store at path, and unless read-only creates it if need be.
func Open(ctx context.Context, path string, options Options) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, lock: flock.New(path+".lock", flock.SetPermissions(0o600))}
	if err := s.open(ctx, options); err != nil {
		return nil, errors.Join(fmt.Errorf("store %s: %w", path, err), s.Close())
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, options Options) error {
	if strings.Contains(s.path, "?") {
		return errors.New("DuckDB would put its write-ahead log elsewhere for a path with a question mark: name another with --store")
	}
	if _, err := os.Stat(s.path); options.ReadOnly && errors.Is(err, fs.ErrNotExist) {
		return ErrNoStore
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	if err := s.acquire(ctx, options); err != nil {
		return err
	}
	// The marker stands while a store is being made, so that one cut off half way is made again.
	marker := s.path + ".new"
	_, markerErr := os.Stat(marker)
	info, err := os.Stat(s.path)
	create := markerErr == nil || errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0
	switch {
	case create && options.ReadOnly:
		return ErrNoStore
	case create:
		if err := errors.Join(os.WriteFile(marker, nil, 0o600), os.RemoveAll(s.path), os.RemoveAll(s.path+".wal")); err != nil {
			return err
		}
	}
	if err := s.connect(ctx, options.ReadOnly); err != nil {
		return err
	}
	if !create {
		return s.checkVersion(ctx)
	}
	if err := s.transact(ctx, func() error { return s.exec(ctx, reviewSchema+schema) }); err != nil {
		return err
	}
	// A new store has no dead rows to reclaim, and merging its last row groups would only write them twice.
	if err := s.exec(ctx, "SET max_vacuum_tasks = 0"); err != nil {
		return err
	}
	return errors.Join(os.Chmod(s.path, 0o600), os.Remove(marker))
}

func (s *Store) acquire(ctx context.Context, options Options) error {
	try, wait := s.lock.TryLock, s.lock.TryLockContext
	if options.ReadOnly {
		try, wait = s.lock.TryRLock, s.lock.TryRLockContext
	}
	if ok, err := try(); ok || err != nil {
		return err
	}
	if options.Waiting != nil {
		options.Waiting()
	}
	if options.LockWait == 0 {
		options.LockWait = LockWait
	}
	limit, cancel := context.WithTimeout(ctx, options.LockWait)
	defer cancel()
	if _, err := wait(limit, 50*time.Millisecond); err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("still locked by another run after %v: try again when it has finished", options.LockWait)
}

func (s *Store) connect(ctx context.Context, readOnly bool) error {
	// The file is attached, not named in the data source, whose syntax cannot spell every path.
	connector, err := duckdb.NewConnector("?autoinstall_known_extensions=false&autoload_known_extensions=false"+
		"&memory_limit=512MB&preserve_insertion_order=false", nil)
	if err != nil {
		return err
	}
	s.db = sql.OpenDB(connector)
	s.db.SetMaxIdleConns(0) // A connection's temporary tables end with it.
	if s.conn, err = s.db.Conn(ctx); err != nil {
		return err
	}
	mode, spill := "", s.path+".tmp"
	if readOnly {
		// Readers can run side by side, so each spills to a folder of its own.
		mode, spill = ", READ_ONLY", fmt.Sprintf("%s.%d", spill, os.Getpid())
	}
	return s.exec(ctx, fmt.Sprintf("SET temp_directory = %s; ATTACH %s AS store (TYPE duckdb%s); USE store", literal(spill), literal(s.path), mode))
}

func (s *Store) checkVersion(ctx context.Context) error {
	var version int
	if err := s.conn.QueryRowContext(ctx, "SELECT version FROM format").Scan(&version); err != nil {
		return fmt.Errorf("not a scopedrift store: %w", err)
	}
	if version != FormatVersion {
		return fmt.Errorf("it has format %d, and this scopedrift reads format %d: upgrade scopedrift", version, FormatVersion)
	}
	return nil
}

// Close writes out and unlocks the store. Closing it again does nothing.
func (s *Store) Close() error {
	var errs []error
	if s.conn != nil {
		errs = append(errs, s.conn.Close())
	}
	if s.db != nil {
		errs = append(errs, s.db.Close())
	}
	s.conn, s.db = nil, nil
	return errors.Join(append(errs, s.lock.Close())...)
}

// Beside starts work on a connection of its own, and returns the function that waits for it. The store that work is
// given has its own temporary tables, and is not to be closed.
func (s *Store) Beside(ctx context.Context, work func(*Store) error) (wait func() error) {
	var group errgroup.Group
	side := &Store{path: s.path, db: s.db}
	group.Go(func() (err error) {
		if side.conn, err = side.db.Conn(ctx); err != nil {
			return err
		}
		if err = side.exec(ctx, "USE store"); err == nil {
			err = work(side)
		}
		return errors.Join(err, side.conn.Close())
	})
	return group.Wait
}

// Checkpoint does now the writing out that Close would have to do.
func (s *Store) Checkpoint(ctx context.Context) error { return s.exec(ctx, "CHECKPOINT store") }

// Discard closes and removes a store that was made in vain.
func (s *Store) Discard() error {
	err := errors.Join(s.Close(), os.Remove(s.path), os.Remove(s.lock.Path()))
	_ = os.Remove(filepath.Dir(s.path)) // It goes only if nothing else is in it.
	return err
}

// literal quotes text for the few statements that take no parameters.
func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (s *Store) exec(ctx context.Context, query string, args ...any) error {
	_, err := s.conn.ExecContext(ctx, query, args...)
	return err
}

func (s *Store) transact(ctx context.Context, work func() error) error {
	if err := s.exec(ctx, "BEGIN"); err != nil {
		return err
	}
	if err := work(); err != nil {
		_ = s.exec(context.WithoutCancel(ctx), "ROLLBACK") // The first error is the one that explains.
		return err
	}
	return s.exec(ctx, "COMMIT")
}

// each scans every row of a query into dest, and calls row after each.
func (s *Store) each(ctx context.Context, query string, args, dest []any, row func() error) error {
	rows, err := s.conn.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if err := row(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// appendRows adds a row for each item to a table of the store or, written temp.name, a temporary one.
func appendRows[T any](s *Store, table string, items []T, row func(*T) []driver.Value) error {
	if len(items) == 0 {
		return nil
	}
	catalog := "store"
	if name, temporary := strings.CutPrefix(table, "temp."); temporary {
		catalog, table = "temp", name
	}
	return s.conn.Raw(func(conn any) error {
		appender, err := duckdb.NewAppender(conn.(driver.Conn), catalog, "main", table)
		if err != nil {
			return err
		}
		for i := 0; i < len(items) && err == nil; i++ {
			err = appender.AppendRow(row(&items[i])...)
		}
		return errors.Join(err, appender.Close())
	})
}

// fill makes a temporary table of items, for a query to join.
func fill[T any](ctx context.Context, s *Store, table, columns string, items []T, row func(*T) []driver.Value) error {
	if err := s.exec(ctx, "CREATE OR REPLACE TEMP TABLE "+table+" ("+columns+")"); err != nil {
		return err
	}
	return appendRows(s, "temp."+table, items, row)
}

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.UnixMicro(n).UTC()
}
