package collect

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	collectedFolder = "collected"
	stateFolder     = ".scopedrift/collect"
	// Each of the two has a drafts folder of its own, since a rename cannot cross file systems.
	draftsFolder = ".drafts"
)

// workspace is a workspace folder that this process alone may collect into.
type workspace struct {
	dir  string
	lock *flock.Flock
}

// openWorkspace takes the lock, then clears away the drafts of a collect that was killed.
func openWorkspace(ctx context.Context, dir string, patience time.Duration) (*workspace, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("open the workspace: %w", err)
	}
	if err := os.MkdirAll(filepath.Join(dir, stateFolder), 0o700); err != nil {
		return nil, fmt.Errorf("prepare the workspace: %w", err)
	}
	w := &workspace{dir: dir, lock: flock.New(filepath.Join(dir, stateFolder, "lock"))}
	waiting, cancel := context.WithTimeoutCause(ctx, patience, ErrBusy)
	defer cancel()
	if _, err := w.lock.TryLockContext(waiting, patience/600); err != nil {
		if waiting.Err() != nil {
			err = context.Cause(waiting)
		}
		return nil, fmt.Errorf("lock %s: %w", w.lock.Path(), err)
	}
	if err := w.clearDrafts(); err != nil {
		w.close()
		return nil, fmt.Errorf("prepare the workspace: %w", err)
	}
	return w, nil
}

func (w *workspace) clearDrafts() error {
	return errors.Join(
		os.RemoveAll(filepath.Join(w.dir, collectedFolder, draftsFolder)),
		os.RemoveAll(filepath.Join(w.dir, stateFolder, draftsFolder)))
}

// close reports no error: the next collect clears drafts too, and the lock ends with the process.
func (w *workspace) close() {
	_ = w.clearDrafts()
	_ = w.lock.Unlock()
}

// publish makes a file below the folder top appear whole or not at all, and be on disk before publish returns.
// write fills the file and returns its path within top, so the path may depend on the content; an empty path discards
// the file. publish returns the path within the workspace.
func (w *workspace) publish(top string, write func(io.Writer) (string, error)) (string, error) {
	drafts := filepath.Join(w.dir, top, draftsFolder)
	if err := os.MkdirAll(drafts, 0o700); err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(drafts, ".draft-")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()

	buffered := bufio.NewWriter(draft)
	name, err := write(buffered)
	if err != nil || name == "" {
		return "", err
	}
	path := filepath.Join(w.dir, top, name)
	if err := errors.Join(buffered.Flush(), draft.Sync(), draft.Close(), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return "", fmt.Errorf("write %s: %w", path, err)
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return "", err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	defer folder.Close()
	return filepath.Join(top, name), folder.Sync()
}

// save publishes one of a source's files, and notes it in the source.
func (w *workspace) save(s *Source, write func(io.Writer) (string, error)) error {
	path, err := w.publish(collectedFolder, write)
	if path != "" {
		s.Files = append(s.Files, path)
	}
	return err
}

// folder is where a source's files go within the collected and state folders.
func (s Source) folder() string {
	tenant := "@instance"
	if s.Tenant != "" {
		tenant = folderName(s.Tenant)
	}
	return filepath.Join(s.Provider, folderName(s.Instance), tenant)
}

func (s Source) snapshotPath(taken time.Time, extension string) string {
	return filepath.Join(s.folder(), "tokens", taken.UTC().Format("2006-01-02T150405Z"), s.Name+extension)
}

// folderName turns a name, which may come from a server, into one visible folder name that file systems accept.
func folderName(name string) string {
	escaped := url.PathEscape(name)
	if rest, hidden := strings.CutPrefix(escaped, "."); hidden {
		escaped = "%2E" + rest
	}
	if len(escaped) > 200 {
		sum := sha256.Sum256([]byte(name))
		escaped = fmt.Sprintf("%s-%x", escaped[:180], sum[:8])
	}
	return escaped
}
