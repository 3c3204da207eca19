// Package source lists the files that lie outside the workspace: in folders, behind globs and in S3 buckets.
package source

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/scopedrift/scopedrift/ingest"
)

// Failed stands for a source that cannot be listed. It is reported as an unreadable file, on every run.
func Failed(name string, err error) ingest.File {
	return ingest.File{Path: name, Size: -1, Open: func() (io.ReadCloser, error) { return nil, err }}
}

// Local lists the file at root, or the files below it that glob matches. A folder that matches brings all that it
// holds. name gives the path by which a location is known, or "" to leave it out.
func Local(root, glob string, name func(location string) string) ([]ingest.File, error) {
	if !doublestar.ValidatePattern(glob) {
		return nil, errors.New("it is neither a folder nor a valid glob: close each bracket and brace")
	}
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() && glob == "" && name(root) != "" {
		return []ingest.File{ingest.LocalFile(name(root), root, info)}, nil
	}
	segments := strings.Split(glob, "/")
	files := ingest.Discover(root, func(below string) bool {
		return !mayMatch(segments, below) || name(filepath.Join(root, below)) == ""
	})
	files = slices.DeleteFunc(files, func(f ingest.File) bool {
		return f.Size >= 0 && glob != "" && !doublestar.MatchUnvalidated(glob, f.Path) && !doublestar.MatchUnvalidated(glob+"/**", path.Dir(f.Path))
	})
	for i := range files {
		files[i].Path = name(filepath.Join(root, files[i].Path))
	}
	if len(files) == 0 {
		return nil, errors.New("no file is there: check the path, and that its disk is mounted")
	}
	return files, nil
}

// mayMatch reports whether a glob can match a path or something below it, so that other folders are not entered.
func mayMatch(glob []string, below string) bool {
	for i, part := range strings.Split(below, "/") {
		// A segment is not valid by itself where braces span a slash.
		if i == len(glob) || glob[i] == "" || glob[i] == "**" || !doublestar.ValidatePattern(glob[i]) {
			break
		}
		if !doublestar.MatchUnvalidated(glob[i], part) {
			return false
		}
	}
	return true
}
