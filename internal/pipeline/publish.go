package pipeline

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/store"
	"github.com/scopedrift/scopedrift/reports"
	"github.com/scopedrift/scopedrift/reports/workbook"
)

const (
	folderLayout = "2006-01-02T150405Z"
	asidePrefix  = ".writing-"
	findingsFile = "findings.json"
	workbookFile = "review.xlsx"
)

// runFolder matches the name of a run's folder.
var runFolder = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d{6}Z(-\d{3,})?$`)

// publish writes a run's reports aside, and renames them into a folder that no run had before. It returns the
// workbooks as it wrote them.
func (r *run) publish(report *model.Report, owners *owners) ([]store.Workbook, error) {
	if err := os.MkdirAll(r.Out, 0o700); err != nil {
		return nil, err
	}
	// Runs on other stores may share the folder, and this store's lock says nothing of theirs.
	full, _ := filepath.Abs(r.Store) // The store is open, so its path resolves.
	own := fmt.Sprintf("%s%.4x-", asidePrefix, sha256.Sum256([]byte(full)))
	r.removeAbandoned(own)
	aside, err := os.MkdirTemp(r.Out, own)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(aside)
	name := r.started.Format(folderLayout)
	folder := filepath.Join(r.Out, name)
	// Past the last, since pruning may have freed an earlier number.
	for _, entry := range r.runFolders() {
		if suffix, taken := strings.CutPrefix(entry, name); taken {
			n, _ := strconv.Atoi(strings.TrimPrefix(suffix, "-")) // A second's first folder has no number.
			folder = filepath.Join(r.Out, fmt.Sprintf("%s-%03d", name, max(n, 1)+1))
		}
	}
	report.Run.Workbook = filepath.Join(folder, workbookFile)

	books := []teamReport{{workbookFile, report}}
	if r.SplitByOwner {
		books = append(books, r.splitByTeam(report, owners)...)
	}
	written := make([]store.Workbook, len(books))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0) + 1)
	group.Go(func() error {
		return writeFile(filepath.Join(aside, findingsFile), func(w io.Writer) error { return reports.JSON(w, report) })
	})
	for i, book := range books {
		group.Go(func() (err error) {
			written[i], err = writeWorkbook(filepath.Join(aside, book.file), book.report)
			written[i].Path = r.nameOf(filepath.Join(folder, book.file))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return written, os.Rename(aside, folder)
}

func writeWorkbook(location string, report *model.Report) (store.Workbook, error) {
	hash := sha256.New()
	err := writeFile(location, func(w io.Writer) error {
		return workbook.Write(io.MultiWriter(w, hash), report, filepath.Dir(location))
	})
	if err != nil {
		return store.Workbook{}, err
	}
	info, err := os.Stat(location)
	if err != nil {
		return store.Workbook{}, err
	}
	written := stamp("", info)
	written.SHA256, written.Untouched = fmt.Sprintf("%x", hash.Sum(nil)), true
	return written, nil
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 256<<10)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// runFolders lists the runs' folders, oldest first.
func (r *run) runFolders() []string {
	entries, _ := os.ReadDir(r.Out) // What cannot be listed is neither pruned nor, by a rename, overwritten.
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && runFolder.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	slices.SortFunc(names, compareFolders)
	return names
}
