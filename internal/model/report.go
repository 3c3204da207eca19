package model

import "time"

// Report is everything that one run has to say. Each output format shows all or part of it.
type Report struct {
	Run      Run
	Inputs   []Input
	Coverage []Gap
	// Findings are in order: those that need someone first, the worst at the top.
	Findings []*Finding
	Rules    []RuleInfo
	// History holds the earlier runs, oldest first, and then this one.
	History []RunSummary
	Probes  []Probe
	Review  Review
	Tables
}

// Run describes the run that made a report.
type Run struct {
	AsOf      time.Time
	Version   string
	Workspace string
	Workbook  string
	// Team is whose rows the report holds, if not everyone's.
	Team       string
	Thresholds Thresholds
	// ConfigSHA256 is the hash of scopedrift.yaml, if there is one.
	ConfigSHA256 string
}

// Tables are the whole population behind the findings.
type Tables struct {
	Credentials     []CredentialRow
	Permissions     []PermissionRow
	Revocations     []RevocationRow
	Crossings       []CrossingRow
	RegisterChanges []RegisterChangeRow
	Logs            []LogRow
	Snapshots       []SnapshotRow
	Unmapped        []UnmappedRow
}

// CredentialRow is one credential, clean or not.
type CredentialRow struct {
	// ID is its CredentialID.
	ID string
	Ref
	Name, Owner string
	// Team is the owner that its registers name.
	Team  string
	Tasks []string
	Orgs  []string
	State State
	// Permissions and Resources are nil when unknown.
	Permissions, Resources []string
	Created                time.Time
	Expires, LastUsed      Moment
	// Listed is the time of the latest inventory that holds it. It is zero for one seen only in logs.
	Listed time.Time
	// Succeeded and Refused count its calls in the window, and Days the days that request logs cover there.
	Succeeded, Refused int64
	Days               int
	// Decision is the reviewer's decision that applies, if any, and Note what has become of the last one.
	Decision *Decision
	Note     string
}

// UseVerdict is what the logs say of a permission.
type UseVerdict string

// Verdicts on a permission's use. Silence is evidence only in the first three.
const (
	Used          UseVerdict = "used"
	PartlyUsed    UseVerdict = "used in part"
	Unused        UseVerdict = "unused"
	NotObservable UseVerdict = "not observable"
	TooEarly      UseVerdict = "too early to say"
	ImpliedUse    UseVerdict = "implied"
	RareUse       UseVerdict = "declared rare"
	// NotGranted: a register declares it, but the credential does not hold it.
	NotGranted UseVerdict = "not granted"
)

// DeclaredVerdict is what a credential's registers say of a permission.
type DeclaredVerdict string

// Verdicts on a permission's declaration.
const (
	IsDeclared      DeclaredVerdict = "yes"
	Undeclared      DeclaredVerdict = "no"
	DeclaredUnknown DeclaredVerdict = "cannot tell"
	NoRegister      DeclaredVerdict = "no register"
)

// PermissionRow is one permission of a live credential: declared, granted and used.
type PermissionRow struct {
	Credential *CredentialRow
	Permission string
	Declared   DeclaredVerdict
	// Purposes are those of the declared calls that need it.
	Purposes []string
	Granted  time.Time
	Use      UseVerdict
	// Note says why use cannot be judged, or what would do instead.
	Note     string
	Calls    int64
	LastUsed time.Time
	Days     int
}

// RevocationVerdict is whether a revocation is known to have worked.
type RevocationVerdict string

// Verdicts on a revocation.
const (
	RevocationConfirmed  RevocationVerdict = "confirmed"
	RevocationFailed     RevocationVerdict = "failed"
	RevocationUnverified RevocationVerdict = "unverified"
)

// RevocationRow is one revocation and what came of it.
type RevocationRow struct {
	// Credential is nil where only a session or a principal is named.
	Credential              *CredentialRow
	Provider                string
	Principal, Session, Org string
	// Cause is revoked, rotated, owner disabled or no longer listed.
	Cause string
	// At is when it happened or, if Bounded, a time by which it had.
	At      time.Time
	Bounded bool
	Verdict RevocationVerdict
	Because string
	// Succeeded counts the calls that worked afterwards.
	Succeeded                               int64
	FirstSuccess, LastSuccess, FirstRefusal time.Time
	Evidence                                Evidence
}

// CrossingRow is one caller's calls on the tasks or resources of one other tenant or principal.
type CrossingRow struct {
	Provider, Principal, Tenant string
	Reached                     string
	// Standing is across the boundary, operator, inside the boundary or anonymous.
	Standing   string
	Operations []string
	// Succeeded, Refused and Other count the calls by outcome.
	Succeeded, Refused, Other int64
	// Example is one of the tasks.
	Example     string
	First, Last time.Time
}

// RegisterChangeRow is one thing that an edit of a register or policy widened.
type RegisterChangeRow struct {
	Kind       DeclarationKind
	Name, Team string
	At         time.Time
	File       string
	Change     string
}

// LogRow is what one log of one organisation covers.
type LogRow struct {
	Provider, Org string
	Log           Log
	First, Last   time.Time
	// Days counts the window's days that hold events. Missing lists its whole days that hold none, as ranges.
	Days    int
	Missing []string
}

// SnapshotRow is the latest inventory of one listing.
type SnapshotRow struct {
	Listing Listing
	Taken   Taken
	Files   []string
	Rows    int
	// Earlier counts the snapshots before it.
	Earlier int
}

// UnmappedRow is a successful call that no permission is known for.
type UnmappedRow struct {
	Provider, Call string
	Count          int64
	Credentials    int
}

// Facts are what a decision on the credential covers.
func (c *CredentialRow) Facts() *Facts {
	facts := &Facts{Last: c.Listed, Permissions: c.Permissions, Resources: c.Resources}
	if c.Ref.ID == "" {
		facts.Subject = &Subject{Credential: c.Ref}
	}
	return facts
}

// Title names the credential in a sentence.
func (c *CredentialRow) Title() string {
	if c.Name == "" || c.Name == c.Label() {
		return c.Label()
	}
	return c.Name + " (" + c.Label() + ")"
}
