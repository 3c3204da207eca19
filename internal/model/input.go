package model

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// InputStatus is what became of a file.
type InputStatus string

// Every file ends up as one of these.
const (
	Read       InputStatus = "read"
	PartlyRead InputStatus = "partly read"
	Skipped    InputStatus = "skipped"
	Unreadable InputStatus = "unreadable"
)

// Class says how a file's content is kept.
type Class string

// Classes of input.
const (
	// ClassLog holds events, which are stored and deduplicated.
	ClassLog Class = "log"
	// ClassInventory holds tokens or task owners, which are stored as a snapshot.
	ClassInventory Class = "inventory"
	// ClassDocument is read afresh by every run: registers, policies, cards, reviewed workbooks.
	ClassDocument Class = "document"
)

// Input accounts for one file. Records = Loaded + Duplicate + Ignored + Rejected.
type Input struct {
	Path   string      `json:"path"`
	Format string      `json:"format"`
	Status InputStatus `json:"status"`
	// Reason says why a file was skipped or is unreadable.
	Reason    string `json:"reason,omitempty"`
	Records   int64  `json:"records"`
	Loaded    int64  `json:"loaded"`
	Duplicate int64  `json:"duplicate"`
	Ignored   int64  `json:"ignored"`
	Rejected  int64  `json:"rejected"`
	// Problems each begin with their place, as "path:line: ".
	Problems []string `json:"problems"`

	Size   int64  `json:"size"`
	SHA256 string `json:"sha256,omitempty"`
	// First and Last are the times of its earliest and latest events.
	First time.Time `json:"first_event,omitzero"`
	Last  time.Time `json:"last_event,omitzero"`

	ID       int32     `json:"-"`
	Class    Class     `json:"-"`
	Modified time.Time `json:"-"`
	// Horizon is the time before which its calls are not in the store, for their age.
	Horizon time.Time `json:"-"`
	// Fields are the request fields that were kept when it was read, if it logs any at all.
	Fields []string `json:"-"`
	// Recipe stands for the settings under which it was read.
	Recipe string `json:"-"`
	// LastRejected is the number of the last record that was rejected.
	LastRejected int64 `json:"-"`
}

// MaxProblems is how many problems an input lists; the counts cover them all.
const MaxProblems = 20

// Problem records a fault at a line of the file, or with line 0 in the file as a whole.
func (in *Input) Problem(line int64, text string) {
	switch n := len(in.Problems); {
	case n < MaxProblems && line > 0:
		in.Problems = append(in.Problems, fmt.Sprintf("%s:%d: %s", in.Path, line, text))
	case n < MaxProblems:
		in.Problems = append(in.Problems, in.Path+": "+text)
	case n == MaxProblems:
		in.Problems = append(in.Problems, in.Path+": further problems are not listed")
	}
}

// SplitProblem takes one of the input's problems apart into its line, or 0, and its text.
func (in *Input) SplitProblem(problem string) (line int64, text string) {
	place, text, _ := strings.Cut(strings.TrimPrefix(problem, in.Path), ": ")
	line, _ = strconv.ParseInt(strings.TrimPrefix(place, ":"), 10, 64) // No number is no line.
	return line, text
}

// Documents are the inputs that every run reads afresh.
type Documents struct {
	Registers []Register
	Broken    []BrokenRegister
	Policies  []Policy
	// BrokenPolicies hold what could be made out of the policies that do not load.
	BrokenPolicies []Policy
	Cards          []Card
	Probes         []Probe
}

// Add appends another file's documents.
func (d *Documents) Add(other Documents) {
	d.Registers = append(d.Registers, other.Registers...)
	d.Broken = append(d.Broken, other.Broken...)
	d.Policies = append(d.Policies, other.Policies...)
	d.BrokenPolicies = append(d.BrokenPolicies, other.BrokenPolicies...)
	d.Cards = append(d.Cards, other.Cards...)
	d.Probes = append(d.Probes, other.Probes...)
}

// Contents is all that a file holds besides events.
type Contents struct {
	Pages  []Page
	Owners []TaskOwner
	Names  []Name
	Documents
}
