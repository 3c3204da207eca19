package pipeline_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/pipeline"
)

func namesIn(t *testing.T, folder string) (names []string) {
	entries, err := os.ReadDir(folder)
	must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestEachTeamGetsItsOwnRowsAndDecisionsMerge(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.inventory(-1, "ledger vault", "t2,spare,dev-7,invoices:write,ledger,", "t3,stray,dev-8,invoices:read,ledger,")
	d.write("owners.csv", "Owner;Team\nDEV-7;../Web Team\npay-bot;not the register's\n")
	d.options.SplitByOwner = true
	folder := filepath.Dir(d.run(0))
	if got, want := namesIn(t, folder), []string{"findings.json", "review-payments.xlsx", "review-unassigned.xlsx", "review-web-team.xlsx", "review.xlsx"}; !slices.Equal(got, want) || d.degraded {
		t.Fatalf("the folder holds %q, want %q; warnings: %q", got, want, d.warnings)
	}
	own := map[string]string{"payments": "payer", "web-team": "spare", "unassigned": "stray"}
	for team := range own {
		book := filepath.Join(folder, "review-"+team+".xlsx")
		text := d.textOf(book)
		for other, name := range own {
			if strings.Contains(text, name) != (other == team) {
				t.Errorf("the workbook of %s is wrong about %s", team, name)
			}
		}
		d.edit(book, book, d.fill(d.credential(own[team]).ID, cellsOf{"Decision": "keep", "Reviewer": team}))
	}
	payments := filepath.Join(folder, "review-payments.xlsx")
	d.edit(payments, payments, d.fill(model.ReviewerRole, cellsOf{"Name": "lead-1"}))
	d.run(1)
	for team, name := range own {
		if got := d.credential(name).Decision; got == nil || got.Reviewer != team {
			t.Errorf("the decision on %s is %+v", name, got)
		}
	}
	if review := d.report.Review; review.LastSignOff("payments").Name != "lead-1" || review.LastSignOff("").Name != "" {
		t.Errorf("one team's sign-off is %+v", review.SignOffs)
	}
}

func TestPruningKeepsWhatSomeoneWorkedIn(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.write("scopedrift.yaml", "keep_reports: 2\n")
	night := func(day int) string {
		d.options.Now = func() time.Time { return dayOf(day) }
		return d.run(day)
	}
	night(0)
	night(1)
	d.decide(night(2), reachRule, cellsOf{"Decision": "no such thing"})
	d.decide(night(3), reachRule, accepted())
	must(t, os.WriteFile(filepath.Join(filepath.Dir(night(4)), "~$review.xlsx"), nil, 0o600))
	night(5)
	d.write("reports/.writing-123/review.xlsx", "half")
	d.write("reports/mine/notes.txt", "not a run's")
	must(t, os.RemoveAll(d.path(pipeline.StateDir)))
	for _, day := range []int{6, 31, 32, 33, 33, 33, 33} {
		night(day)
	}
	want := []string{
		"2026-12-01T000000Z", "2026-12-03T000000Z", "2026-12-04T000000Z", "2026-12-05T000000Z",
		"2027-01-01T000000Z", "2027-01-03T000000Z-003", "2027-01-03T000000Z-004", "mine",
	}
	if got := namesIn(t, d.path("reports")); !slices.Equal(got, want) {
		t.Errorf("reports holds %q, want %q", got, want)
	}
}

func TestAnUnchangedWorkbookIsNotOpenedAgain(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	book := d.run(0)
	d.edit(book, d.path("copy.xlsx"), resave)
	d.run(1)
	// Opening either would now fail.
	for _, path := range []string{book, d.path("copy.xlsx")} {
		info, err := os.Stat(path)
		must(t, err)
		must(t, os.WriteFile(path, append([]byte("PK\x03\x04"), make([]byte, info.Size()-4)...), 0o600))
		must(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
	}
	if d.run(2); d.warnings != nil {
		t.Errorf("warnings: %q", d.warnings)
	}
}
