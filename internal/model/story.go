package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Story is what explain says of one thing.
type Story struct {
	// Kind is finding, credential, principal, register or task.
	Kind     string     `json:"kind"`
	Title    string     `json:"title"`
	Facts    []Fact     `json:"facts,omitempty"`
	Sections []*Section `json:"sections"`
	Finding  *Finding   `json:"finding,omitempty"`
}

// Fact is a labelled paragraph.
type Fact struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Section is a list under a heading.
type Section struct {
	Heading string      `json:"heading"`
	Lines   []StoryLine `json:"lines"`
}

// StoryLine is one entry of a section, with its time if it has one.
type StoryLine struct {
	Time time.Time `json:"time,omitzero"`
	Text string    `json:"text"`
}

// Fact adds a fact, unless it is empty.
func (s *Story) Fact(label, text string) {
	if text != "" {
		s.Facts = append(s.Facts, Fact{label, text})
	}
}

// Section adds a section.
func (s *Story) Section(heading string) *Section {
	s.Sections = append(s.Sections, &Section{Heading: heading, Lines: []StoryLine{}})
	return s.Sections[len(s.Sections)-1]
}

// Add adds a line.
func (s *Section) Add(at time.Time, format string, args ...any) {
	s.Lines = append(s.Lines, StoryLine{at, fmt.Sprintf(format, args...)})
}

// Sort puts the lines in order of time.
func (s *Section) Sort() {
	slices.SortFunc(s.Lines, func(a, b StoryLine) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(b.Text, a.Text)) })
}
