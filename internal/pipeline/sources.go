package pipeline

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/source"
	"github.com/scopedrift/scopedrift/internal/config"
)

// listFiles lists the files that there are to read. A lake's days are not among them.
func (r *run) listFiles(remotes []*remote) []ingest.File {
	files := ingest.Discover(r.Dir, r.ownOutput())
	for _, s := range r.Config.Sources {
		if s.Local() {
			files = append(files, r.listLocal(s)...)
		}
	}
	for _, m := range remotes {
		if m.failure != nil {
			files = append(files, source.Failed(m.Name(), m.failure))
		} else if m.lake == nil {
			files = append(files, m.files...)
		}
	}
	// Sources may overlap each other and the workspace.
	seen := make(map[string]bool, len(files))
	return slices.DeleteFunc(files, func(f ingest.File) bool {
		again := seen[f.Path]
		seen[f.Path] = true
		return again
	})
}

// listLocal names a source's files as the configuration does, absolutely or from the workspace. Those inside the
// workspace keep the names that they have there.
func (r *run) listLocal(s config.Source) []ingest.File {
	workspace, _ := filepath.Abs(r.Dir) // It fails only without a working directory, and then so does the listing.
	root, glob := s.Root(workspace)
	own, absolute := r.ownOutput(), filepath.IsAbs(s.Path) || strings.HasPrefix(s.Path, "~")
	files, err := source.Local(root, glob, func(location string) string {
		relative, err := filepath.Rel(workspace, location)
		switch name := filepath.ToSlash(relative); {
		case err != nil:
		case own(name):
			return ""
		case !absolute || filepath.IsLocal(relative):
			return name
		}
		return filepath.ToSlash(location)
	})
	if err != nil {
		return []ingest.File{source.Failed(s.Path, err)}
	}
	return files
}

// ownOutput tells the workspace's paths that hold no input: the configuration, the reports and the store.
func (r *run) ownOutput() func(path string) bool {
	inside := func(path string) string {
		root, _ := filepath.Abs(r.Dir) // They fail only without a working directory, and then nothing is inside.
		full, _ := filepath.Abs(path)
		relative, _ := filepath.Rel(root, full)
		return filepath.ToSlash(relative)
	}
	out, db := inside(r.Out), inside(r.Store)
	return func(path string) bool {
		return path == "reports" || path == out || path == db || strings.HasPrefix(path, db+".") || slices.Contains(config.FileNames, path)
	}
}
