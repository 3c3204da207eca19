// Package workbook writes a report as the spreadsheet that reviewers work in, and reads their decisions back.
package workbook

import (
	"archive/zip"
	"errors"
	"io"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/xuri/excelize/v2"
	"golang.org/x/sync/errgroup"

	"github.com/scopedrift/scopedrift/internal/model"
)

// The sheets, in their order.
const (
	summarySheet     = "Summary"
	findingsSheet    = "Findings"
	credentialsSheet = "Credentials"
	permissionsSheet = "Permissions"
	revocationsSheet = "Revocations"
	tasksSheet       = "Tasks"
	changesSheet     = "Register changes"
	evidenceSheet    = "Evidence"
	coverageSheet    = "Coverage"
	signOffSheet     = "Sign-off"
	rulesSheet       = "Rules"
)

// limits are the sizes at which a sheet continues or says what it left out.
type limits struct {
	// rows is how many fit below a header. block is the same for one of several tables on a sheet.
	rows, block int
	// linked is how many findings get links. Excel takes 65,530 links a sheet, but excelize searches all of a
	// sheet's links to add one.
	linked int
}

var excelLimits = limits{rows: excelize.TotalRows - 1, block: 100_000, linked: 2500}

// excelize makes garbage of every cell, so by default the heap would grow to twice the report and the streams'
// buffers. Workbooks of many rows are written one at a time, with the collector running sooner.
const (
	manyRows       = 100_000
	largeGCPercent = 40
)

var large sync.Mutex

// book is a workbook being written.
type book struct {
	*model.Report
	limits
	file   *excelize.File
	styles [styleCount]int
	sheets []*sheet
	// edition is the same for all workbooks of one run.
	edition string
	// evidenceAt and ruleAt give the index of a finding's first piece of evidence, and of a rule.
	evidenceAt, ruleAt map[string]int
	evidence           []evidenceRow
	errs               []error
}

// Write writes a report's workbook. Large sheets pass through files in the scratch folder.
func Write(w io.Writer, report *model.Report, scratch string) error {
	return write(w, report, scratch, excelLimits)
}

func write(w io.Writer, report *model.Report, scratch string, limits limits) error {
	b := &book{Report: report, limits: limits, file: excelize.NewFile(excelize.Options{TmpDir: scratch})}
	defer b.file.Close()
	b.edition = filepath.Base(filepath.Dir(report.Run.Workbook))
	b.file.SetZipWriter(newZipWriter)
	b.check(b.file.SetSheetName("Sheet1", summarySheet))
	b.check(b.file.SetDocProps(&excelize.DocProperties{Title: b.title(), Creator: "scopedrift", Created: b.Run.AsOf.Format(time.RFC3339)}))
	b.check(b.file.SetWorkbookProps(&excelize.WorkbookPropsOptions{FilterPrivacy: new(false)}))
	for i, l := range looks {
		id, err := b.file.NewStyle(l.style())
		b.check(err)
		b.styles[i] = id
	}
	b.index()
	if len(b.Findings)+len(b.evidence) > manyRows {
		large.Lock()
		defer large.Unlock()
		defer debug.SetGCPercent(debug.SetGCPercent(largeGCPercent))
	}

	b.addSummary()
	b.addFindings()
	b.addCredentials()
	b.addPermissions()
	b.addRevocations()
	b.addTasks()
	b.addRegisterChanges()
	b.addEvidence()
	b.addCoverage()
	b.addSignOff()
	b.addRules()
	if err := errors.Join(b.errs...); err != nil {
		return err
	}

	// Only a stream's rows may be written beside another's: everything else changes the whole file.
	var group errgroup.Group
	for _, s := range b.sheets {
		group.Go(func() error { s.fill(s); return s.err })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, s := range b.sheets {
		s.finish()
	}
	if err := errors.Join(b.errs...); err != nil {
		return err
	}
	return b.file.Write(w)
}

func (b *book) check(err error) {
	if err != nil {
		b.errs = append(b.errs, err)
	}
}

func (b *book) title() string {
	if b.Run.Team != "" {
		return "Access review: " + b.Run.Team
	}
	return "Access review"
}

// index places what findings link to.
func (b *book) index() {
	b.evidenceAt, b.ruleAt = make(map[string]int, len(b.Findings)), map[string]int{}
	for i, rule := range b.Rules {
		b.ruleAt[rule.ID] = i
	}
	for _, f := range b.Findings {
		b.evidenceAt[f.ID] = len(b.evidence)
		for i := range f.Evidence {
			b.evidence = append(b.evidence, evidenceRow{f.ID, &f.Evidence[i]})
		}
	}
	b.evidence = append(b.evidence, probeEvidence(b.Probes)...)
}

// untouchedComment is the archive's comment. No spreadsheet program keeps it, so it tells a file that nobody
// has saved.
const untouchedComment = "As scopedrift wrote it."

func newZipWriter(w io.Writer) excelize.ZipWriter {
	archive := zip.NewWriter(w)
	_ = archive.SetComment(untouchedComment) // It fails only for a comment over 64 KiB.
	// Parts are written one after another, so one compressor serves them all.
	deflater, err := flate.NewWriter(nil, flate.BestSpeed)
	archive.RegisterCompressor(zip.Deflate, func(part io.Writer) (io.WriteCloser, error) {
		deflater.Reset(part)
		return deflater, err
	})
	return archive
}
