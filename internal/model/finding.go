package model

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"
)

// Severity is how much a finding matters.
type Severity string

// Severities.
const (
	Critical Severity = "critical"
	High     Severity = "high"
	Medium   Severity = "medium"
	Low      Severity = "low"
)

// Severities lists them from the worst down.
var Severities = []Severity{Critical, High, Medium, Low}

// Rank is higher for a worse severity, and zero for an unknown one.
func (s Severity) Rank() int {
	if i := slices.Index(Severities, s); i >= 0 {
		return len(Severities) - i
	}
	return 0
}

// Confidence is how sure a finding is.
type Confidence string

// Confidences.
const (
	Sure     Confidence = "high"
	Likely   Confidence = "medium"
	Possible Confidence = "low"
)

// Lower is the next confidence down.
func (c Confidence) Lower() Confidence {
	if c == Sure {
		return Likely
	}
	return Possible
}

// Status is where a finding stands in its history.
type Status string

// Statuses. A resolved finding is listed in the one run that resolves it.
const (
	New      Status = "new"
	Open     Status = "open"
	Reopened Status = "reopened"
	Waived   Status = "waived"
	Resolved Status = "resolved"
)

// Active reports whether the finding still needs someone.
func (s Status) Active() bool { return s == New || s == Open || s == Reopened }

// Category is a family of rules.
type Category string

// Categories.
const (
	UnusedPermissions Category = "unused-permissions"
	ScopeCreep        Category = "scope-creep"
	StaleTokens       Category = "stale-tokens"
	CrossTenant       Category = "cross-tenant"
	FailedRevocations Category = "failed-revocations"
	CoverageCategory  Category = "coverage"
)

// Categories lists them in the order of the reference.
var Categories = []Category{UnusedPermissions, ScopeCreep, StaleTokens, CrossTenant, FailedRevocations, CoverageCategory}

// Finding is one cause that someone should act on.
type Finding struct {
	ID             string     `json:"id"`
	Rule           string     `json:"rule"`
	Category       Category   `json:"category"`
	Severity       Severity   `json:"severity"`
	Confidence     Confidence `json:"confidence"`
	Status         Status     `json:"status"`
	Provider       string     `json:"provider"`
	Credential     string     `json:"credential"`
	CredentialName string     `json:"credential_name"`
	Principal      string     `json:"principal"`
	Task           string     `json:"task"`
	Permission     string     `json:"permission"`
	Resource       string     `json:"resource"`
	Call           string     `json:"call"`
	Count          int64      `json:"count"`
	FirstSeen      time.Time  `json:"first_seen,omitzero"`
	LastSeen       time.Time  `json:"last_seen,omitzero"`
	Summary        string     `json:"summary"`
	Fix            string     `json:"fix"`
	Evidence       []Evidence `json:"evidence"`
	// Owner is the team that the finding's register names.
	Owner string `json:"owner,omitempty"`
	// Note says why the finding has its status, where that is not plain.
	Note string `json:"note,omitempty"`
	// Opened is the as-of time of the run that first reported it, or last reopened it.
	Opened time.Time `json:"opened,omitzero"`
	// Resolves names, on a register-widened finding, the findings that the edit resolved.
	Resolves []string `json:"resolves,omitempty"`
	// Decision is the reviewer's decision that applies, if any.
	Decision *Decision `json:"decision,omitempty"`

	Subject Subject `json:"-"`
}

// RegisterWidened is the rule whose findings name those that an edit resolved.
const RegisterWidened = "register-widened"

// Subject is what a finding is about. With the rule it makes the finding's id.
type Subject struct {
	// Credential is the resolved credential, if the finding is about one.
	Credential Ref `json:"credential,omitzero"`
	// Parts tell apart a rule's findings on one credential, or name the task, agent or caller.
	Parts []string `json:"parts,omitempty"`
	// Tasks are the registers that the finding was judged by. Deleting or breaking one resolves nothing.
	Tasks []string `json:"tasks,omitempty"`
	// Permissions and Resources are all that the credential holds, where the finding is about it as a whole.
	Permissions []string `json:"permissions,omitempty"`
	Resources   []string `json:"resources,omitempty"`
}

// FindingID derives a finding's stable id.
func FindingID(rule string, subject Subject) string {
	return shortID("SD-", append([]string{rule, subject.Credential.Key()}, subject.Parts...))
}

// CredentialID derives the id of a resolved credential's row in the workbook.
func CredentialID(ref Ref) string { return shortID("CR-", []string{ref.Key()}) }

func shortID(prefix string, parts []string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00\x00")))
	return prefix + hex.EncodeToString(sum[:6])
}

// Evidence points at an event, an inventory's row or a line of a register.
type Evidence struct {
	File string `json:"file"`
	// Record counts the file's records from 1. In a register, policy or card it is the line.
	Record  int64     `json:"record"`
	EventID string    `json:"event_id"`
	Time    time.Time `json:"time,omitzero"`
	// What says in a few words what is found there.
	What string `json:"what,omitempty"`

	// Event, if set, is the stored event from which the other fields are still to be filled.
	Event EventKey `json:"-"`
}

// EventKey finds an event in the store.
type EventKey struct {
	Actor, Call int32
	// Time is in microseconds since 1970.
	Time int64
}

// Any stands in an EventKey for whichever actor or call.
const Any = -1

// Gap is a check that lacked data. It never shows as clean.
type Gap struct {
	Provider string `json:"provider"`
	Rule     string `json:"rule"`
	// Reason says what is missing and what would supply it.
	Reason string `json:"reason"`
	// Subjects are the credentials or tasks affected; Count is their number, of which the first are listed.
	Subjects []string `json:"subjects,omitempty"`
	Count    int      `json:"count,omitempty"`
}

// Basis is what a rule's findings rest on, which decides how they end.
type Basis string

// Bases.
const (
	// OnEvents: past events, which age out or are marked fixed.
	OnEvents Basis = "events"
	// OnGrants: the present state of a credential, on which the next snapshot has the last word.
	OnGrants Basis = "grants"
	// OnDocuments: a register, policy or card as it is today.
	OnDocuments Basis = "documents"
)

// RuleInfo explains a rule.
type RuleInfo struct {
	ID       string   `json:"id"`
	Category Category `json:"category"`
	Severity Severity `json:"severity"`
	Basis    Basis    `json:"basis"`
	Title    string   `json:"title"`
	Fires    string   `json:"fires_when"`
	NotWhen  string   `json:"not_when"`
	Why      string   `json:"why"`
	Fix      string   `json:"fix"`
	// Controls are those that its findings are evidence for.
	Controls []string `json:"controls"`
}
