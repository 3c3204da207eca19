package ingest

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Discover lists the files below root, in order, with paths relative to it. It follows symbolic links, each
// folder once, and leaves out hidden names, editors' lock files and whatever exclude accepts. Something that
// cannot be listed comes back as a file whose Open fails, so that it is reported.
func Discover(root string, exclude func(path string) bool) []File {
	d := discovery{root: root, exclude: exclude, seen: map[string]bool{}}
	d.folder("")
	// Linked folders come last, so that a file is known by its real path if it has one here.
	for i := 0; i < len(d.linked); i++ {
		d.folder(d.linked[i])
	}
	return d.files
}

type discovery struct {
	root    string
	exclude func(string) bool
	seen    map[string]bool
	linked  []string
	files   []File
}

func (d *discovery) fail(name string, err error) {
	d.files = append(d.files, File{Path: name, Size: -1, Open: func() (io.ReadCloser, error) { return nil, err }})
}

func (d *discovery) folder(dir string) {
	full, err := filepath.EvalSymlinks(filepath.Join(d.root, dir))
	if err == nil && d.seen[full] {
		return
	}
	d.seen[full] = true
	var entries []fs.DirEntry
	if err == nil {
		entries, err = os.ReadDir(full)
	}
	if err != nil {
		d.fail(path.Clean(dir), err)
	}
	for _, entry := range entries {
		name, location := path.Join(dir, entry.Name()), filepath.Join(full, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || strings.HasPrefix(entry.Name(), "~$") || d.exclude(name) {
			continue
		}
		switch info, err := os.Stat(location); {
		case err != nil:
			d.fail(name, err)
		case info.IsDir() && entry.IsDir():
			d.folder(name)
		case info.IsDir():
			d.linked = append(d.linked, name)
		case info.Mode().IsRegular():
			d.files = append(d.files, LocalFile(name, location, info))
		}
	}
}

// LocalFile is the file at location, known as name.
func LocalFile(name, location string, info fs.FileInfo) File {
	return File{
		Path: strings.ToValidUTF8(name, "\uFFFD"), Size: info.Size(), Modified: info.ModTime().UTC().Truncate(1000),
		Open: func() (io.ReadCloser, error) { return os.Open(location) },
	}
}
