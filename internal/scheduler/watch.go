package scheduler

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/source"
	"github.com/scopedrift/scopedrift/internal/config"
)

// maxLinks is as many symbolic links as Linux follows in one path.
const maxLinks = 40

// watcher finds a workspace's documents, and watches wherever they could change. An event is only ever a reason to
// look again, so it does not matter how an editor or git goes about a change, or that events are lost.
type watcher struct {
	dir    string
	log    *slog.Logger
	reader *ingest.Reader

	// events and faults are nil while nothing can be watched.
	events <-chan fsnotify.Event
	faults <-chan error
	kernel *fsnotify.Watcher
	// trouble is the first failure to watch in the latest scan.
	trouble error

	// These hold real paths, as events do. Any event on a path in vital matters; in inputFolders, one that brings a
	// document or a folder. logs holds the files there that are too long to become documents by growing.
	watched, vital, inputFolders, logs map[string]bool
	// others holds, by location, the files that are known not to be documents.
	others map[string]stamp
}

func newWatcher(dir string, log *slog.Logger) *watcher {
	return &watcher{dir: dir, log: log, reader: newDocumentReader()}
}

func (w *watcher) close() {
	if w.kernel != nil {
		_ = w.kernel.Close() // Nothing can be done about it, and the next scan starts afresh.
	}
	w.kernel, w.events, w.faults = nil, nil, nil
}

// scan returns the documents as they are now, and sets every watch anew. A folder is watched before it is listed, so
// that no change falls between the two.
func (w *watcher) scan(sources []config.Source) documents {
	warned := w.trouble != nil
	w.close()
	w.watched, w.vital, w.inputFolders, w.logs = map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	if w.kernel, w.trouble = fsnotify.NewWatcher(); w.trouble == nil {
		w.events, w.faults = w.kernel.Events, w.kernel.Errors
	}

	found, others := documents{}, make(map[string]stamp, len(w.others))
	note := func(location string) {
		w.follow(location)
		found[location] = versionOf(location)
	}
	for _, name := range config.FileNames {
		note(filepath.Join(w.dir, name))
	}
	for _, file := range w.list(sources) {
		now := stamp{file.Size, file.Modified.UnixNano()}
		if w.others[file.Path] != now && isDocument(w.reader, file) {
			note(file.Path)
		} else {
			others[file.Path] = now
		}
	}
	w.others = others
	if w.trouble != nil && !warned {
		w.log.Warn("cannot watch every folder, so a change may take a minute to be seen; on Linux, raise the fs.inotify limits", "error", w.trouble)
	}
	return found
}

// list gives the files that a run would read on this machine, each under its location.
func (w *watcher) list(sources []config.Source) []ingest.File {
	var all []ingest.File
	for _, s := range append([]config.Source{{Path: w.dir}}, sources...) {
		if s.Local() {
			root, glob := s.Root(w.dir)
			files, _ := source.Local(w.visit(root), glob, w.visit) // A run reports what cannot be listed.
			all = append(all, files...)
		}
	}
	return all
}

// visit watches a location if it is, or could become, a folder of inputs. It returns "" for the reports.
func (w *watcher) visit(location string) string {
	if location == filepath.Join(w.dir, "reports") {
		return ""
	}
	if info, err := os.Stat(location); err != nil {
		w.follow(location)
	} else if info.IsDir() {
		folder := w.follow(location)
		w.inputFolders[folder] = true
		w.watch(folder)
	}
	return location
}

// follow returns the real path of a location, and watches for its replacement and that of each link on the way.
// Kubernetes and git-sync deliver a change by swapping such a link, often in a hidden or distant folder.
func (w *watcher) follow(location string) string {
	reached, rest := filepath.VolumeName(location)+string(filepath.Separator), segments(location)
	for links := 0; len(rest) > 0 && links < maxLinks; {
		next := filepath.Join(reached, rest[0])
		info, err := os.Lstat(next)
		isLink := err == nil && info.Mode()&fs.ModeSymlink != 0
		if rest = rest[1:]; err != nil || isLink || len(rest) == 0 {
			w.vital[next] = true
			w.watch(filepath.Dir(next))
		}
		if err != nil {
			break
		}
		if !isLink {
			reached = next
			continue
		}
		target, _ := os.Readlink(next) // If it has just gone, there is an event to say so.
		if links, rest = links+1, append(segments(target), rest...); filepath.IsAbs(target) {
			reached = filepath.VolumeName(target) + string(filepath.Separator)
		}
	}
	return reached
}

func segments(path string) []string {
	return strings.FieldsFunc(filepath.ToSlash(path[len(filepath.VolumeName(path)):]), func(r rune) bool { return r == '/' })
}

func (w *watcher) watch(folder string) {
	if w.kernel == nil || w.watched[folder] {
		return
	}
	w.watched[folder] = true
	if err := w.kernel.Add(folder); w.trouble == nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		w.trouble = err
	}
}

// matters reports whether an event is worth a scan. The arrival of logs, however fast, is not.
func (w *watcher) matters(event fsnotify.Event) bool {
	path := filepath.Clean(event.Name)
	switch {
	case w.vital[path]:
		return true
	case !w.inputFolders[filepath.Dir(path)] || strings.HasPrefix(filepath.Base(path), "."):
		return false
	case event.Op == fsnotify.Write && w.logs[path]:
		return false
	}
	delete(w.logs, path)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return false
	case !info.Mode().IsRegular():
		return info.IsDir()
	case isDocument(w.reader, ingest.LocalFile(path, path, info)):
		delete(w.others, path) // A change of permissions alters neither its size nor its time.
		return true
	case info.Size() > sniffBytes:
		w.logs[path] = true
	}
	return false
}
