package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

// This file builds the parts that findings have in common.

// about starts a finding on a credential.
func about(c *analyze.Credential, parts ...string) *model.Finding {
	return &model.Finding{
		Provider: c.Ref.Provider, Credential: c.Label(), CredentialName: c.Name, Principal: c.Owner,
		Task: strings.Join(c.TaskNames(), "; "), Owner: c.Team(),
		Subject: model.Subject{Credential: c.Ref, Parts: parts},
	}
}

// judged starts a finding that the credential's registers decide.
func judged(c *analyze.Credential, parts ...string) *model.Finding {
	f := about(c, parts...)
	f.Subject.Tasks = c.TaskNames()
	return f
}

// onState dates a finding by the credential's latest inventory row, and cites it.
func onState(f *model.Finding, c *analyze.Credential) *model.Finding {
	if f.Evidence = append(f.Evidence, c.Source()...); c.Listed != nil {
		f.FirstSeen, f.LastSeen = c.Listed.From.Taken.Time, c.Listed.Until.Taken.Time
	} else {
		_, f.FirstSeen, f.LastSeen = analyze.Span(c.Uses)
	}
	return f
}

// onWhole is onState for a finding about the credential itself, whose waiver covers only what it holds today.
func onWhole(f *model.Finding, c *analyze.Credential) *model.Finding {
	f.Subject.Permissions, f.Subject.Resources = slices.Concat(c.Permissions), slices.Concat(c.Resources)
	return onState(f, c)
}

// maxSamples is how many events a finding cites besides its last.
const maxSamples = 4

// onCalls counts and dates a finding by its calls, and cites the first few and the last.
func onCalls(f *model.Finding, uses []*analyze.Use) *model.Finding {
	f.Count, f.FirstSeen, f.LastSeen = analyze.Span(uses)
	sorted := slices.SortedStableFunc(slices.Values(uses), func(a, b *analyze.Use) int { return a.First.Compare(b.First) })
	for _, u := range sorted[:min(len(sorted), maxSamples)] {
		f.Evidence = append(f.Evidence, u.Evidence(describe(u)))
	}
	last := slices.MaxFunc(sorted, func(a, b *analyze.Use) int { return a.Last.Compare(b.Last) })
	if last.Last.After(f.Evidence[len(f.Evidence)-1].Time) {
		f.Evidence = append(f.Evidence, last.LastEvidence(describe(last)))
	}
	return f
}

// describe says what an event was and how it ended.
func describe(u *analyze.Use) string {
	what := u.Describe()
	if u.Args != "" && u.Call.Route != "" && u.Call.Operation == "" {
		what = u.Call.Method + " " + u.Path()
	}
	if u.Task != "" {
		what += " on task " + u.Task
	}
	if u.Call.Status != 0 {
		return fmt.Sprintf("%s: %s (%d)", what, u.Call.Outcome, u.Call.Status)
	}
	return fmt.Sprintf("%s: %s", what, u.Call.Outcome)
}

// groupBy splits items by a key, keeping their order. Items for which key returns false are left out.
func groupBy[T any, K comparable](items []T, key func(T) (K, bool)) [][]T {
	var groups [][]T
	var index map[K]int
	for _, item := range items {
		k, ok := key(item)
		if !ok {
			continue
		}
		if index == nil {
			index = map[K]int{}
		}
		if _, known := index[k]; !known {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

// distinct lists, sorted, the different texts that the items give, without the empty one.
func distinct[T any](items []T, text func(T) string) []string {
	var texts []string
	for _, item := range items {
		if t := text(item); t != "" {
			texts = append(texts, t)
		}
	}
	return model.Set(texts)
}

// times says how often and when something happened, for the end of a sentence.
func times(f *model.Finding) string {
	first, last := model.Date(f.FirstSeen), model.Date(f.LastSeen)
	switch {
	case f.Count == 1:
		return "once, on " + last
	case first == last:
		return model.Count(f.Count, "time") + " on " + last
	}
	return fmt.Sprintf("%s from %s to %s", model.Count(f.Count, "time"), first, last)
}

// registerOf names a credential's registers in a sentence.
func registerOf(c *analyze.Credential) string {
	quoted := c.TaskNames()
	for i, task := range quoted {
		quoted[i] = `"` + task + `"`
	}
	return "the register for " + model.List(quoted)
}

func cite(tasks []*analyze.Task, what string) []model.Evidence {
	var evidence []model.Evidence
	for _, t := range tasks[:min(len(tasks), maxSamples)] {
		evidence = append(evidence, t.Evidence(t.Line, what))
	}
	return evidence
}

// grantsJudged reports whether a credential's grants are worth judging: it is alive, they are not judged on another,
// and no broken register leaves it unclear what it should hold.
func grantsJudged(c *analyze.Credential) bool { return c.Live() && !c.Unjudged && !c.Borrows }

// holdUnlisted keeps a credential's findings while its inventory does not give its permissions. Keys have none,
// unless they carry their owner's.
func holdUnlisted(c *analyze.Credential, out *Output) {
	if traits := c.Provider.Traits(); c.Permissions == nil && c.Known() && (c.GeneralType() != model.TypeKey || traits.OwnerGrants) {
		out.Undecided(c, "the inventory does not give its permissions: "+traits.InventoryAdvice)
	}
}
