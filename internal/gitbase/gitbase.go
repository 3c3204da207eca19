// Package gitbase reads files as they were before a git change, through the git program.
package gitbase

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Base is the commit that a change starts from.
type Base struct {
	// Root is the top of the working tree.
	Root   string
	commit string
}

func git(ctx context.Context, dir string, input io.Reader, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir, "--literal-pathspecs"}, args...)...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = input, &stderr
	out, err := cmd.Output()
	if said := strings.TrimSpace(stderr.String()); err != nil && said != "" {
		err = errors.New(said)
	}
	return string(out), err
}

// Open finds where the working tree around dir branched from a revision. What the revision gained since is not
// part of the change.
func Open(ctx context.Context, dir, revision string) (*Base, error) {
	root, err := git(ctx, dir, nil, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("--base needs a git repository: %w", err)
	}
	b := &Base{Root: strings.TrimSpace(root)}
	commit, err := git(ctx, b.Root, nil, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if b.commit = strings.TrimSpace(commit); err != nil {
		return nil, fmt.Errorf("git does not know the revision %q: in CI, fetch the whole history first", revision)
	}
	// A shallow clone may hold no common ancestor, and then the revision itself is the best there is.
	if fork, err := git(ctx, b.Root, nil, "merge-base", b.commit, "HEAD"); err == nil {
		b.commit = strings.TrimSpace(fork)
	}
	return b, nil
}

// Relative returns a path from the root, with forward slashes. The path need not exist any more.
func (b *Base) Relative(path string) (string, error) {
	full, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(full)); err == nil {
		full = filepath.Join(dir, filepath.Base(full))
	}
	relative, err := filepath.Rel(b.Root, full)
	if err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("%s is outside the repository %s", path, b.Root)
	}
	return filepath.ToSlash(relative), nil
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}

// Files returns, by their paths from the root, the contents of the files under a path that wanted accepts.
func (b *Base) Files(ctx context.Context, under string, wanted func(path string, size int64) bool) (map[string][]byte, error) {
	listing, err := git(ctx, b.Root, nil, "ls-tree", "-r", "-l", "-z", b.commit, "--", under)
	if err != nil {
		return nil, err
	}
	var paths []string
	var objects strings.Builder
	for _, entry := range split(listing) {
		about, path, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(about) // mode, type, object, size
		if size, err := strconv.ParseInt(fields[3], 10, 64); err == nil && strings.HasPrefix(fields[0], "100") && wanted(path, size) {
			paths = append(paths, path)
			objects.WriteString(fields[2] + "\n")
		}
	}
	contents, err := git(ctx, b.Root, strings.NewReader(objects.String()), "cat-file", "--batch=%(objectsize)")
	if err != nil {
		return nil, err
	}
	files, stream := map[string][]byte{}, bufio.NewReader(strings.NewReader(contents))
	for _, path := range paths {
		var size int
		if _, err := fmt.Fscanln(stream, &size); err != nil {
			return nil, fmt.Errorf("reading %s from git: %w", path, err)
		}
		content := make([]byte, size+1) // A line break follows each.
		if _, err := io.ReadFull(stream, content); err != nil {
			return nil, fmt.Errorf("reading %s from git: %w", path, err)
		}
		files[path] = content[:size]
	}
	return files, nil
}

// Changed lists the paths that differ in the working tree, new files included.
func (b *Base) Changed(ctx context.Context) ([]string, error) {
	tracked, err := git(ctx, b.Root, nil, "diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", b.commit, "--")
	if err != nil {
		return nil, err
	}
	untracked, err := git(ctx, b.Root, nil, "ls-files", "--others", "--exclude-standard", "-z")
	return split(tracked + untracked), err
}
