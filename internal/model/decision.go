package model

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// What a reviewer can decide.
const (
	Accept        = "accept"
	FalsePositive = "false positive"
	ToFix         = "to fix"
	Fixed         = "fixed"
	NeedInfo      = "need info"

	Keep   = "keep"
	Reduce = "reduce"
	Revoke = "revoke"

	// Signed is the decision of a sign-off.
	Signed = "signed"
)

// The decisions that each kind of row takes.
var (
	FindingDecisions    = []string{Accept, FalsePositive, ToFix, Fixed, NeedInfo}
	CredentialDecisions = []string{Keep, Reduce, Revoke}
)

// DefaultTerm is how long a waiver or a keep lasts when it names no date.
const DefaultTerm = 90 * Day

// Decision is what a reviewer decided about a finding or a credential.
type Decision struct {
	ID       string `json:"id"`
	Decision string `json:"decision"`
	Reason   string `json:"reason,omitempty"`
	Reviewer string `json:"reviewer,omitempty"`
	// Until is the last day on which it holds.
	Until  time.Time `json:"until,omitzero"`
	Ticket string    `json:"ticket,omitempty"`
	// Imported is the clock of the run that first read it, and Source the file that it came from.
	Imported time.Time `json:"imported,omitzero"`
	Source   string    `json:"source,omitempty"`
	// ByOwner: the reviewer is the credential's own owner.
	ByOwner bool `json:"by_owner,omitempty"`
	// Configured: it is a waiver in the configuration.
	Configured bool `json:"configured,omitempty"`
}

// Made reports whether there is a decision, and not only a note or a ticket.
func (d *Decision) Made() bool { return d != nil && d.Decision != "" }

// Waives reports whether it is of a kind that sets a finding aside.
func (d *Decision) Waives() bool { return d.Decision == Accept || d.Decision == FalsePositive }

// Expired reports whether its last day is over.
func (d *Decision) Expired(now time.Time) bool {
	return !d.Until.IsZero() && !now.Before(d.Until.Truncate(Day).Add(Day))
}

// Cell names one of the cells in which a reviewer decides.
type Cell string

// The decision cells, by their columns' names.
const (
	DecisionCell Cell = "Decision"
	ReasonCell   Cell = "Reason"
	ReviewerCell Cell = "Reviewer"
	UntilCell    Cell = "Until"
	TicketCell   Cell = "Ticket"
)

// Cells lists the decision cells from left to right.
var Cells = []Cell{DecisionCell, ReasonCell, ReviewerCell, UntilCell, TicketCell}

// Text is what one of its cells holds.
func (d *Decision) Text(cell Cell) string {
	switch cell {
	case DecisionCell:
		return d.Decision
	case ReasonCell:
		return d.Reason
	case ReviewerCell:
		return d.Reviewer
	case TicketCell:
		return d.Ticket
	}
	if d.Until.IsZero() {
		return ""
	}
	return Date(d.Until)
}

// SameCells reports whether another decision fills the cells alike.
func (d *Decision) SameCells(other *Decision) bool {
	return !slices.ContainsFunc(Cells, func(cell Cell) bool { return !SameText(d.Text(cell), other.Text(cell)) })
}

// SameText ignores what spreadsheet programs do to spaces and line ends.
func SameText(a, b string) bool { return a == b || slices.Equal(strings.Fields(a), strings.Fields(b)) }

// IsCredentialID tells a CredentialID from a FindingID.
func IsCredentialID(id string) bool { return strings.HasPrefix(id, "CR-") }

var rowID = regexp.MustCompile(`^(SD|CR)-[0-9a-f]{12}$`)

// ParseRowID returns the FindingID or CredentialID that text spells in any letter case, or "".
func ParseRowID(text string) string {
	prefix, digits, _ := strings.Cut(text, "-")
	return rowID.FindString(strings.ToUpper(prefix) + "-" + strings.ToLower(digits))
}

// Take copies one cell from another decision.
func (d *Decision) Take(cell Cell, from *Decision) {
	switch cell {
	case DecisionCell:
		d.Decision = from.Decision
	case ReasonCell:
		d.Reason = from.Reason
	case ReviewerCell:
		d.Reviewer = from.Reviewer
	case UntilCell:
		d.Until = from.Until
	case TicketCell:
		d.Ticket = from.Ticket
	}
}

// Facts are what a reviewer had in front of them. A decision covers these, and nothing worse.
type Facts struct {
	Severity Severity `json:"severity,omitempty"`
	// Count is a finding's count, or the number of the run that wrote a signed workbook.
	Count int64 `json:"count,omitempty"`
	// Last is a finding's last sighting, a credential's latest inventory, or the clock of a signed workbook.
	Last        time.Time `json:"last,omitzero"`
	Permissions []string  `json:"permissions,omitempty"`
	Resources   []string  `json:"resources,omitempty"`
	// Team is whose workbook was signed, if not the whole one.
	Team string `json:"team,omitempty"`
	// Rule and Subject are kept where the credential has no id yet, so that the row's id is still to change.
	Rule    string   `json:"rule,omitempty"`
	Subject *Subject `json:"subject,omitempty"`
}

// Facts are what a decision on the finding covers.
func (f *Finding) Facts() *Facts {
	facts := &Facts{
		Severity: f.Severity, Count: f.Count, Last: f.LastSeen,
		Permissions: append(strings.Fields(f.Permission), f.Subject.Permissions...), Resources: append(strings.Fields(f.Resource), f.Subject.Resources...),
	}
	if ref := f.Subject.Credential; ref.Named() && ref.ID == "" {
		facts.Rule, facts.Subject = f.Rule, &Subject{Credential: ref, Parts: f.Subject.Parts}
	}
	return facts
}

// Edit is one row as a reviewer saved it. On a sign-off, ID is the role and Until the date of signing.
type Edit struct {
	Decision
	// Changed are the cells that the reviewer filled in.
	Changed []Cell `json:"changed"`
	// Facts are nil where the row did not say.
	Facts *Facts `json:"facts,omitempty"`
	// Edition names the run that wrote the row, and so is the same in every copy of its workbook.
	Edition string `json:"edition,omitempty"`
	// Place is its sheet and row, and SHA256 the hash of the file.
	Place  string `json:"place,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	// Batch counts the runs that imported anything. Edits of one batch have no order.
	Batch int `json:"batch"`
}

// Roles in which a workbook is signed. A preparer's signature does not end a review.
const (
	ReviewerRole   = "Reviewer"
	ManagementRole = "Management acknowledgement"
	PreparerRole   = "Preparer"
)

// Roles lists them in the order of the Sign-off sheet.
var Roles = []string{ReviewerRole, ManagementRole, PreparerRole}

// Standing is what has become of a decision.
type Standing string

// Standings of a decision.
const (
	InForce     Standing = "in force"
	HasExpired  Standing = "expired"
	GotWorse    Standing = "got worse"
	Unmatched   Standing = "unmatched"
	InConflict  Standing = "in conflict"
	ChangeMade  Standing = "made"
	NotMade     Standing = "not made"
	Unconfirmed Standing = "not confirmed yet"
)

// Standings lists them, those that need someone first.
var Standings = []Standing{InConflict, NotMade, GotWorse, HasExpired, Unmatched, Unconfirmed, InForce, ChangeMade}

// DecisionRow is a decision and what has become of it.
type DecisionRow struct {
	Decision
	// About says what it was made on, and Team whose that is.
	About, Team string
	Standing    Standing
	Because     string
}

// SignOff is one signature of one workbook.
type SignOff struct {
	Role, Name, Comment string
	Date, Imported      time.Time
	// AsOf and Run tell the workbook that was signed, and Team whose it was, if not the whole one.
	AsOf           time.Time
	Run            int
	Team           string
	Source, SHA256 string
}

// ChangeRow is a finding that opened or was resolved.
type ChangeRow struct {
	Change
	Finding *Finding
}

// DecisionsGap is the rule of a Gap that reports a ReviewProblem.
const DecisionsGap = "decisions"

// ReviewProblem is something in a reviewed workbook that could not be imported.
type ReviewProblem struct {
	// File is its path, and Place its sheet and row, unless the whole file is at fault.
	File, Place string
	// ID is that of the row, if it has one.
	ID   string
	Text string
	// Edition names the run that wrote the row, if the row says.
	Edition string
}

func (p ReviewProblem) String() string {
	if p.Place == "" {
		return p.File + ": " + p.Text
	}
	return p.File + ": " + p.Place + ": " + p.Text
}

// Review is where the review stands.
type Review struct {
	Decisions []DecisionRow
	SignOffs  []SignOff
	// Changes are the openings and resolutions that some sign-off does not cover, oldest first.
	Changes  []ChangeRow
	Problems []ReviewProblem
}

// LastSignOff is that of the latest workbook that was signed for a team, or with "" as a whole. It is the zero
// value if there is none.
func (r *Review) LastSignOff(team string) (last SignOff) {
	for _, s := range r.SignOffs {
		if s.Role != PreparerRole && (s.Team == "" || s.Team == team) && !last.Covers(Change{AsOf: s.AsOf, Run: s.Run}) {
			last = s
		}
	}
	return last
}

// Covers reports whether the signed workbook already showed a change.
func (s SignOff) Covers(c Change) bool {
	return c.AsOf.Before(s.AsOf) || c.AsOf.Equal(s.AsOf) && c.Run <= s.Run
}

// Waiver is a decision in the configuration, on the findings that match all that it names.
type Waiver struct {
	Decision
	Rule, Provider, Credential, Task string
	// Digest changes when the waiver is rewritten, which is a new decision on the facts of that day.
	Digest string
}

// Describe says what it names.
func (w *Waiver) Describe() string {
	var parts []string
	for _, part := range [][2]string{{"finding", w.ID}, {"rule", w.Rule}, {"provider", w.Provider}, {"credential", w.Credential}, {"task", w.Task}} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+part[1])
		}
	}
	return strings.Join(parts, ", ")
}
