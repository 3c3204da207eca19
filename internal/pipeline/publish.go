package pipeline

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/reports"
	"github.com/scopedrift/scopedrift/reports/workbook"
)

// publish writes a run's reports aside, and renames them into a folder that no run had before.
func (r *run) publish(report *model.Report) error {
	if err := os.MkdirAll(r.Out, 0o700); err != nil {
		return err
	}
	aside, err := os.MkdirTemp(r.Out, ".writing-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(aside)
	name := r.started.Format("2006-01-02T150405Z")
	folder := filepath.Join(r.Out, name)
	for n := 2; exists(folder); n++ {
		folder = filepath.Join(r.Out, fmt.Sprintf("%s-%03d", name, n))
	}
	report.Run.Workbook = filepath.Join(folder, "review.xlsx")
	var group errgroup.Group
	group.Go(func() error {
		return writeFile(filepath.Join(aside, "findings.json"), func(w io.Writer) error { return reports.JSON(w, report) })
	})
	group.Go(func() error {
		return writeFile(filepath.Join(aside, "review.xlsx"), func(w io.Writer) error { return workbook.Write(w, report, aside) })
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return os.Rename(aside, folder)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 256<<10)
	return errors.Join(write(buffered), buffered.Flush(), file.Sync(), file.Close())
}
