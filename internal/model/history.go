package model

import "time"

// Change is a finding taking a new status.
type Change struct {
	ID string
	// Run counts the store's runs from 1.
	Run    int
	AsOf   time.Time
	Status Status
	Note   string
}

// RunSummary is what history keeps of a run.
type RunSummary struct {
	AsOf time.Time `json:"as_of"`
	// Active counts the findings that still needed someone, by family.
	Active map[Category]int `json:"active"`
	// Teams counts them by team, with "" for those of none.
	Teams map[string]int `json:"teams,omitempty"`
}

// DeclarationKind tells registers from agent policies.
type DeclarationKind string

// Kinds of declaration.
const (
	RegisterKind DeclarationKind = "register"
	PolicyKind   DeclarationKind = "policy"
)

// Declaration is one version of a task's registers or of an agent's policy.
type Declaration struct {
	Kind DeclarationKind
	// Name is the task or the agent.
	Name string
	// AsOf is the time of the first run that saw this version.
	AsOf time.Time
	File string
	// Body is a JSON list of Register, or a Policy. It is empty once they are deleted.
	Body string
}
