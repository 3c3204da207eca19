package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

// This file holds each decision against what it is about, as that is today.

// outcome is what has become of a decision, and a sentence on why.
type outcome struct {
	Standing model.Standing
	Because  string
}

func matches(w *model.Waiver, f *model.Finding) bool {
	is := func(pattern string, values ...string) bool {
		return pattern == "" || slices.ContainsFunc(values, func(value string) bool { return value != "" && route.Glob(pattern, value) })
	}
	return is(w.Rule, f.Rule) && is(w.Provider, f.Provider) && is(w.Task, append(strings.Split(f.Task, "; "), f.Task)...) &&
		is(w.Credential, f.Credential, f.CredentialName, f.Principal+"/"+f.CredentialName)
}

// onEvents reports whether a finding is about things that happened, as edits of a register did.
func (run Run) onEvents(f *model.Finding) bool {
	return run.Rules[f.Rule].Basis == model.OnEvents || f.Rule == model.RegisterWidened
}

// gained names the permissions and resources of now that those of then do not include.
func (run Run) gained(provider string, then, now *model.Facts) []string {
	p := run.Decisions.Providers.Provider(provider)
	resources := make(map[string]bool, len(then.Resources))
	var patterns []string
	for _, resource := range then.Resources {
		if resources[resource] = true; strings.Contains(resource, "*") {
			patterns = append(patterns, resource)
		}
	}
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(now.Permissions), func(permission string) bool {
			return slices.Contains(then.Permissions, permission) || model.Holds(p, then.Permissions, permission)
		}),
		slices.DeleteFunc(slices.Clone(now.Resources), func(resource string) bool { return resources[resource] || route.GlobAny(patterns, resource) }))
}

// lapse says whether a waiver still covers its finding.
func (run Run) lapse(v *verdict, f *model.Finding) outcome {
	worse := func(format string, args ...any) outcome {
		return outcome{model.GotWorse, "The waiver has ended: " + fmt.Sprintf(format, args...) + "."}
	}
	gained, later := run.gained(f.Provider, &v.facts, f.Facts()), f.LastSeen.After(v.facts.Last)
	switch {
	case v.facts.Severity == "":
		return outcome{model.GotWorse, "The decision is older than the finding, so it waives nothing."}
	case f.Severity.Rank() > v.facts.Severity.Rank():
		return worse("the finding was %s, and is now %s", v.facts.Severity, f.Severity)
	case len(gained) > 0:
		return worse("it did not cover %s", model.List(gained))
	case f.Rule == model.RegisterWidened && later:
		return worse("there was another edit on %s", model.Date(f.LastSeen))
	case f.Severity == model.Critical && run.onEvents(f) && (later || f.Count > v.facts.Count):
		return worse("there are new events, the last on %s", model.Date(f.LastSeen))
	case v.Expired(run.AsOf):
		return outcome{model.HasExpired, "The waiver expired after " + model.Date(v.Until) + "."}
	}
	return outcome{Standing: model.InForce}
}

func said(d *model.Decision) string {
	text := fmt.Sprintf("Marked %q", d.Decision)
	switch {
	case d.Configured:
		text += " in " + d.Source
	case d.ByOwner:
		text += " by " + d.Reviewer + ", the credential's own owner"
	case d.Reviewer != "":
		text += " by " + d.Reviewer
	}
	return text + "."
}

func conflictNote(sides []model.Decision) string {
	var each []string
	for _, side := range sides {
		each = append(each, fmt.Sprintf("%q in %s", side.Decision, side.Source))
	}
	return "Decisions conflict, so none applies: " + model.List(each) + "."
}

func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

// byOwner allows for a reviewer who signs with an address, or with spaces for a login's dashes.
func byOwner(reviewer, owner string) bool {
	plain := func(name string) string {
		name, _, _ = strings.Cut(strings.TrimPrefix(strings.ToLower(name), "@"), "@")
		return strings.NewReplacer(" ", "", ".", "", "-", "", "_", "").Replace(name)
	}
	return plain(reviewer) != "" && plain(reviewer) == plain(owner)
}

// decide applies to a finding the workbook's decision or, failing one that holds, the configuration's waiver.
// gone says that this run checked for the finding and did not find it.
func (run Run) decide(f *model.Finding, gone bool) {
	d := run.Decisions
	own := d.verdicts[f.ID]
	var configured *verdict
	if f.Status != model.Resolved {
		configured = run.waiver(f)
	}
	f.Decision = nil
	if own != nil {
		run.applyTo(f, own, gone)
	}
	if configured != nil && !f.Decision.Made() && f.Status != model.Resolved && (own == nil || own.conflict == nil) {
		run.applyTo(f, configured, gone)
	}
}

func (run Run) applyTo(f *model.Finding, v *verdict, gone bool) {
	v.ByOwner = byOwner(v.Reviewer, f.Principal)
	var o outcome
	switch decision := v.Decision.Decision; {
	case v.conflict != nil:
		f.Note = sentences(f.Note, conflictNote(v.conflict))
	case f.Status == model.Resolved:
		o = afterResolution(v, f)
	case v.Waives():
		if o = run.lapse(v, f); o.Standing == model.InForce {
			f.Status, o.Because = model.Waived, "Waived through "+model.Date(v.Until)+"."
		} else if gone && o.Standing == model.HasExpired {
			f.Status = model.Resolved // It was critical, and has had its decision.
		}
	case decision == model.Fixed || decision == model.ToFix:
		o = run.promise(v, f, gone)
	}
	run.Decisions.list(v, f.Summary, f.Owner, o)
	if v.conflict != nil {
		return
	}
	if gone && !f.Status.Active() && f.Note == awaitsDecision {
		f.Note = noLongerFound
	}
	if o.Standing != model.GotWorse && o.Standing != model.HasExpired {
		f.Decision = &v.Decision
	}
	if v.Made() && (o.Because != "" || v.ByOwner) {
		f.Note = sentences(f.Note, said(&v.Decision), o.Because)
	}
}

// promise follows up "to fix" and "fixed" on a finding that is still open.
func (run Run) promise(v *verdict, f *model.Finding, gone bool) outcome {
	later := f.LastSeen.After(v.facts.Last)
	switch fixed, events := v.Decision.Decision == model.Fixed, run.onEvents(f); {
	case events && later && fixed:
		return outcome{model.GotWorse, "It happened again on " + model.Date(f.LastSeen) + "."}
	case events && later:
		return outcome{model.NotMade, "Not made: it happened again on " + model.Date(f.LastSeen) + "."}
	case events && fixed && f.Count > v.facts.Count:
		return outcome{model.GotWorse, "More events have been read since."}
	case events && fixed:
		f.Status = model.Resolved
		return outcome{model.ChangeMade, "It has not happened since."}
	case events:
		return outcome{model.Unconfirmed, "It has not happened since: mark it fixed once it is."}
	case gone:
		f.Status = model.Resolved
		return outcome{model.ChangeMade, "The change was made."}
	case run.Rules[f.Rule].Basis == model.OnDocuments:
		return outcome{model.NotMade, "Not made: it is still there."}
	case later:
		return outcome{model.NotMade, "Not made: it is still there on " + model.Date(f.LastSeen) + "."}
	}
	return outcome{model.Unconfirmed, "The next inventory will show whether the change was made."}
}

func afterResolution(v *verdict, f *model.Finding) outcome {
	switch {
	case v.Waives():
		return outcome{model.Unmatched, "The finding is resolved, so the waiver is not needed."}
	case v.Decision.Decision != model.ToFix && v.Decision.Decision != model.Fixed:
		return outcome{}
	case strings.HasPrefix(f.Note, agedOut):
		return outcome{model.ChangeMade, "It has not happened since."}
	}
	return outcome{model.ChangeMade, "The change was made."}
}

// decideCredential follows up keep, reduce and revoke. Only an inventory can confirm a change.
func (run Run) decideCredential(c *model.CredentialRow) {
	v := run.Decisions.verdicts[c.ID]
	if v == nil {
		return
	}
	v.ByOwner = byOwner(v.Reviewer, c.Owner)
	now := c.Facts()
	var o outcome
	switch decision, gained := v.Decision.Decision, run.gained(c.Provider, &v.facts, now); {
	case decision == "":
	case decision == model.Keep && len(gained) > 0 && c.State == model.Live:
		o = outcome{model.GotWorse, "It has since gained " + model.List(gained) + "."}
	case decision == model.Keep && v.Expired(run.AsOf):
		o = outcome{model.HasExpired, "That ended after " + model.Date(v.Until) + "."}
	case decision == model.Keep:
	default:
		o = run.change(v, c, gained)
	}
	run.Decisions.list(v, fmt.Sprintf("%s of %s", c.Title(), c.Provider), c.Team, o)
	if v.conflict != nil {
		c.Note = conflictNote(v.conflict)
		return
	}
	// A reduction that was made leaves the cells free for the next review.
	if reduced := o.Standing == model.ChangeMade && c.State == model.Live; !reduced && o.Standing != model.GotWorse && o.Standing != model.HasExpired {
		c.Decision = &v.Decision
	}
	if v.Made() && (o.Because != "" || v.ByOwner) {
		c.Note = sentences(said(&v.Decision), o.Because)
	}
}

func (run Run) change(v *verdict, c *model.CredentialRow, gained []string) outcome {
	// What an inventory no longer tells has not been taken away.
	then := v.facts
	if c.Permissions == nil {
		then.Permissions = nil
	}
	if c.Resources == nil {
		then.Resources = nil
	}
	lost, later := run.gained(c.Provider, c.Facts(), &then), c.Listed.After(then.Last)
	switch {
	case c.State != model.Live:
		return outcome{model.ChangeMade, "The change was made: it is " + string(c.State) + "."}
	case v.Decision.Decision == model.Reduce && len(lost) > 0 && len(gained) > 0:
		return outcome{model.NotMade, "Not made: it lost " + model.List(lost) + ", but gained " + model.List(gained) + "."}
	case v.Decision.Decision == model.Reduce && len(lost) > 0:
		return outcome{model.ChangeMade, "The change was made: it no longer has " + model.List(lost) + "."}
	case v.Decision.Decision == model.Reduce && c.Permissions == nil:
		return outcome{model.Unconfirmed, "No inventory gives its permissions, so the change cannot be confirmed."}
	case later && v.Decision.Decision == model.Reduce:
		return outcome{model.NotMade, "Not made: the inventory of " + model.Date(c.Listed) + " shows nothing taken away."}
	case later:
		return outcome{model.NotMade, "Not made: the inventory of " + model.Date(c.Listed) + " shows it live."}
	}
	return outcome{model.Unconfirmed, "The next inventory will show whether the change was made."}
}
