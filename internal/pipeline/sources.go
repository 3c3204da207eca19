package pipeline

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/store"
)

// listFiles lists what there is to read.
func (r *run) listFiles(_ context.Context, _ *store.Ledger) ([]ingest.File, error) {
	return ingest.Discover(r.Dir, r.ownOutput()), nil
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
