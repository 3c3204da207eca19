package pipeline

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// abandonedAfter is longer than any run takes to write its reports.
const abandonedAfter = time.Hour

var asideFolder = regexp.MustCompile(`^\.writing-[0-9a-f]{8}-\d+$`)

// removeAbandoned removes what killed runs left aside. A folder of another store's may still be in use.
func (r *run) removeAbandoned(ownPrefix string) {
	entries, _ := os.ReadDir(r.Out) // The next step reports a folder that cannot be used.
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !strings.HasPrefix(entry.Name(), asidePrefix) {
			continue
		}
		if others := asideFolder.MatchString(entry.Name()) && !strings.HasPrefix(entry.Name(), ownPrefix); !others || time.Since(info.ModTime()) > abandonedAfter {
			r.remove(filepath.Join(r.Out, entry.Name()))
		}
	}
}

func (r *run) remove(folder string) {
	if err := os.RemoveAll(folder); err != nil {
		r.warn("an old report folder was not removed: " + err.Error())
	}
}

func compareFolders(a, b string) int {
	n := len(folderLayout)
	return cmp.Or(strings.Compare(a[:n], b[:n]), len(a)-len(b), strings.Compare(a, b))
}

// prune removes old report folders. It keeps the newest, the first of each month within retain, this run's, and
// any in which someone has worked.
func (v *review) prune(current string) {
	folders, keep := v.runFolders(), v.Config.KeepReports
	if keep == 0 || len(folders) <= keep {
		return
	}
	const month = len("2006-01")
	horizon := v.started.Add(-v.Config.Retain.Duration).Format(folderLayout)
	for i, name := range folders[:len(folders)-keep] {
		monthly := name >= horizon && (i == 0 || folders[i-1][:month] != name[:month])
		if folder := filepath.Join(v.Out, name); !monthly && folder != current && v.untouched(folder) {
			v.remove(folder)
		}
	}
}

// untouched reports whether a folder holds only what a run wrote. A saved workbook may hold notes that no run
// imports, and the lock file of an open one counts as something added.
func (v *review) untouched(folder string) bool {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.Name() == findingsFile || entry.Name() == ".DS_Store" || entry.Name() == "Thumbs.db" {
			continue
		}
		known := v.settled[v.nameOf(filepath.Join(folder, entry.Name()))]
		if info, err := entry.Info(); err != nil || !known.Untouched || !sameStamp(known, stamp("", info)) {
			return false
		}
	}
	return err == nil
}
