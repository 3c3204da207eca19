package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

var undeclaredPermission = Rule{
	RuleInfo: model.RuleInfo{
		ID: "undeclared-permission", Category: model.ScopeCreep, Severity: model.High, Basis: model.OnGrants,
		Title:    "A credential holds a permission that its register does not need",
		Fires:    "A bound credential holds a permission, or a level of one, that no declared call needs. It needs no logs.",
		NotWhen:  "The permission is implied, such as `metadata:read`; or it is a coarse scope that the register itself declares.",
		Why:      "The register is what was reviewed. Anything beyond it is access that nobody agreed to.",
		Fix:      "Remove or lower the permission, or declare the call that needs it.",
		Controls: leastPrivilege,
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, c := range a.Credentials {
			if !grantsJudged(c) || !c.Bound() {
				continue
			}
			if c.Permissions == nil {
				out.Undecided(c, "no inventory gives its permissions: "+c.Provider.Traits().InventoryAdvice)
			}
			for _, g := range c.Grants {
				switch g.Declared {
				case model.DeclaredUnknown:
					out.Undecided(c, "a declared call has no known permission, so any could be needed: add permission to each call of the register", g.Permission)
				case model.Undeclared:
					out.Report(undeclared(c, g))
				default:
				}
			}
		}
	},
}

func undeclared(c *analyze.Credential, g *analyze.Grant) *model.Finding {
	f := onState(judged(c, g.Permission), c)
	f.Permission, f.Evidence = g.Permission, append(f.Evidence, cite(c.Tasks, "the register")...)
	held := g.Permission + addedSince(f, c.Added(g.Permission, ""))
	needs := "does not need"
	f.Fix = fmt.Sprintf("Remove %s from %s, or declare the call that needs it.", g.Permission, c.Title())
	if len(g.Enough) > 0 {
		needs = "needs only as " + model.List(g.Enough)
		f.Fix = fmt.Sprintf("On %s, replace %s with %s.", c.Title(), g.Permission, strings.Join(g.Enough, ", "))
	}
	use := "the logs cannot yet say whether it is used"
	switch {
	case g.Use == model.Used:
		use = "it was used, last on " + model.Date(g.Last.Last)
		f.Evidence = append(f.Evidence, g.Last.LastEvidence("its last use: "+g.Last.Describe()))
	case g.Use == model.PartlyUsed && g.Last == nil:
		use = "no logged call used it"
	case g.Use == model.PartlyUsed:
		use = "only part of it was used, last on " + model.Date(g.Last.Last)
	case g.Use == model.Unused:
		use = "it was not used in " + model.Count(g.Days, "day") + " of logs"
	case g.Use == model.NotObservable:
		use = "the logs cannot show whether it is used"
	}
	if g.Opens != "" {
		use = "it also opens " + g.Opens + ", and " + use
	}
	f.Summary = fmt.Sprintf("%s holds %s, which %s %s; %s.", c.Title(), held, registerOf(c), needs, use)
	return f
}

// addedSince dates a finding by the addition that caused it, and returns the words for that.
func addedSince(f *model.Finding, d *analyze.Addition) string {
	if d == nil {
		return ""
	}
	f.FirstSeen, f.Evidence = d.Since, append(f.Evidence, d.Evidence...)
	return " (since " + model.Date(d.Since) + ")"
}

var excessReach = Rule{
	RuleInfo: model.RuleInfo{
		ID: "excess-reach", Category: model.ScopeCreep, Severity: model.High, Basis: model.OnGrants,
		Title:    "A credential reaches more resources than its register names",
		Fires:    "A bound credential reaches resources beyond its register's, such as all repositories or a whole group.",
		NotWhen:  "Its reach is unknown, which is listed under coverage.",
		Why:      "The right permission on the wrong resources is still access that the task does not need.",
		Fix:      "Limit the credential to the register's resources.",
		Controls: leastPrivilege,
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, c := range a.Credentials {
			if !grantsJudged(c) || !c.Bound() {
				continue
			}
			reach, excess, lacking := reachOf(c)
			if lacking != "" {
				out.Undecided(c, lacking)
			}
			if len(excess) == 0 {
				continue
			}
			f := onState(judged(c), c)
			f.Resource, f.Count, f.Evidence = strings.Join(excess, " "), int64(len(excess)), append(f.Evidence, cite(c.Tasks, "the register")...)
			since := ""
			if i := slices.IndexFunc(excess, func(r string) bool { return c.Added("", r) != nil }); i >= 0 {
				since = addedSince(f, c.Added("", excess[i]))
			}
			f.Summary = fmt.Sprintf("%s reaches %s%s, but %s names only %s.", c.Title(), listResources(excess), since, registerOf(c), model.List(reach))
			f.Fix = fmt.Sprintf("Limit %s to %s.", c.Title(), strings.Join(reach, ", "))
			out.Report(f)
		}
	},
}

// reachOf returns the resources that a credential's registers need, those that it has beyond them, and why that
// may not be all.
func reachOf(c *analyze.Credential) (reach, excess []string, lacking string) {
	var open *analyze.Allowed
	for _, plan := range c.Plans() {
		for _, call := range plan.Allowed {
			if call.Need.Anywhere && len(call.Reach()) == 0 {
				open = call
			}
		}
		if len(plan.Reach()) == 0 {
			return nil, nil, "its register names no resource: add resource"
		}
		reach = append(reach, plan.Reach()...)
	}
	if reach = model.Set(reach); c.Resources == nil && !slices.Contains(reach, model.Everything) {
		return reach, nil, "its reach is unknown: " + c.Provider.Traits().ReachAdvice
	}
	for _, resource := range c.Resources {
		// An unnamed organisation's "all" is beyond any list of single resources, whichever it is.
		wide := strings.HasSuffix(resource, "*") && !slices.ContainsFunc(reach, func(r string) bool { return strings.Contains(r, "*") || !strings.Contains(r, "/") })
		switch {
		case analyze.Within(reach, resource):
		case resource == model.Everything && open != nil:
			lacking = fmt.Sprintf("its register names no resource for %s, which may need them all: add resource", open)
		case !wide && (analyze.Unnamed(resource) || slices.ContainsFunc(reach, analyze.Unnamed)):
			lacking = "a resource is known only by its id: add a log or listing that names it"
		default:
			excess = append(excess, resource)
		}
	}
	return reach, excess, lacking
}

func listResources(resources []string) string {
	words := slices.Clone(resources)
	for i, resource := range words {
		if parent, all := strings.CutSuffix(resource, "/*"); resource == model.Everything || parent == model.Everything {
			words[i] = "everything"
		} else if all {
			words[i] = "everything in " + parent
		}
	}
	return model.List(words)
}

var permissionGrowth = Rule{
	RuleInfo: model.RuleInfo{
		ID: "permission-growth", Category: model.ScopeCreep, Severity: model.Medium, Basis: model.OnGrants,
		Title: "A credential has gained permissions or reach",
		Fires: "Permissions or reach grew between two snapshots in the window and are still held. Rotating the token does not reset this.",
		NotWhen: "The register declares the addition; it is reported as `undeclared-permission`, `excess-reach` or `grant-after-denial`; " +
			"or only modification times order the snapshots.",
		Why:      "Tokens grow one reasonable request at a time, and nobody reviews the sum.",
		Fix:      "Take the addition back, or write a register that declares it.",
		Controls: leastPrivilege,
	},
	Check: func(a *analyze.Access, out *Output) {
		noteSingleSnapshots(a, out)
		for _, c := range a.Credentials {
			if grantsJudged(c) {
				holdUnlisted(c, out)
				checkGrowth(a, c, out)
			}
		}
	},
}

func noteSingleSnapshots(a *analyze.Access, out *Output) {
	for _, snapshots := range groupBy(a.Snapshots, func(s *analyze.Snapshot) (string, bool) { return s.Listing.Provider, true }) {
		if !slices.ContainsFunc(snapshots, func(s *analyze.Snapshot) bool { return s.Comparable(a.From) }) {
			out.Note(snapshots[0].Listing.Provider, "growth needs two dated snapshots of one inventory in the window: keep each export, with its date in its name")
		}
	}
}

func checkGrowth(a *analyze.Access, c *analyze.Credential, out *Output) {
	var resources []*analyze.Addition
	for _, d := range c.Additions {
		if !d.InWindow(a.From) || answersDenial(a, c, d) {
			continue
		}
		if d.Resource != "" {
			resources = append(resources, d)
			continue
		}
		g := c.Grants[slices.Index(c.Permissions, d.Permission)]
		if g.Implied || g.Declared == model.IsDeclared || g.Declared == model.Undeclared {
			continue
		}
		f := grown(c, d.Permission, d)
		f.Permission = d.Permission
		f.Summary = fmt.Sprintf("%s gained %s between %s and %s, and still holds it.", c.Title(), d.Permission, model.Date(d.Before.Until.Taken.Time), model.Date(d.Since))
		f.Fix = fmt.Sprintf("Remove %s from %s, or declare the call that needs it in a register.", d.Permission, c.Title())
		out.Report(f)
	}
	// A register that names resources either declares the new ones, or has them reported as excess reach.
	if reach, _, _ := reachOf(c); len(resources) > 0 && len(reach) == 0 {
		names := distinct(resources, func(d *analyze.Addition) string { return d.Resource })
		f := grown(c, "reach", resources[0])
		f.Resource, f.Count = strings.Join(names, " "), int64(len(names))
		f.Summary = fmt.Sprintf("The reach of %s grew to %s by %s.", c.Title(), listResources(names), model.Date(f.FirstSeen))
		f.Fix = fmt.Sprintf("Take %s away from %s, or name it as a register's resource.", listResources(names), c.Title())
		out.Report(f)
	}
}

func grown(c *analyze.Credential, part string, d *analyze.Addition) *model.Finding {
	f := judged(c, part)
	f.FirstSeen, f.LastSeen, f.Evidence = d.Since, c.Listed.Until.Taken.Time, slices.Clone(d.Evidence)
	return f
}

var grantAfterDenial = Rule{
	RuleInfo: model.RuleInfo{
		ID: "grant-after-denial", Category: model.ScopeCreep, Severity: model.High, Basis: model.OnGrants,
		Title: "A permission was added to cure a refusal",
		Fires: "A permission was added within 14 days after a 403 that it would have cured. An addition is dated by the earliest of " +
			"its grant event, first successful use and first snapshot. It replaces `permission-growth`.",
		NotWhen:  "`denied_calls` records the refusal as granted.",
		Why:      "A 403 may be the control working. Granting whatever makes it go away lets the agent choose its own access.",
		Fix:      "Decide whether the task needs the call: record it as granted in `denied_calls`, or take the permission back.",
		Controls: leastPrivilege,
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, c := range a.Credentials {
			if !grantsJudged(c) {
				continue
			}
			holdUnlisted(c, out)
			for _, d := range c.Additions {
				if d.Permission != "" && d.InWindow(a.From) && c.Observe(a.From).NoLog {
					out.Undecided(c, "it gained a permission, and no log of API requests shows whether a refusal came first: "+c.Provider.Traits().LogAdvice)
				}
				if !answersDenial(a, c, d) || decidedGranted(c, d.Denial) {
					continue
				}
				f := grown(c, d.Permission, d)
				f.Permission, f.Call, f.Resource = d.Permission, d.Denial.Describe(), d.Denial.Call.Resource
				f.Evidence = slices.Insert(f.Evidence, 0, d.Denial.LastEvidence(describe(d.Denial)))
				f.Summary = fmt.Sprintf("%s was refused %s on %s, and had gained %s by %s.", c.Title(), f.Call, model.Date(d.Denial.Last), d.Permission, model.Date(d.Since))
				f.Fix = fmt.Sprintf("If the task needs %s, record it under denied_calls with decision: granted. If not, remove %s from %s.", f.Call, d.Permission, c.Title())
				out.Report(f)
			}
		}
	},
}

func answersDenial(a *analyze.Access, c *analyze.Credential, d *analyze.Addition) bool {
	return d.Denial != nil && !d.Since.Before(a.From) && !c.Provider.Grant(d.Permission).Implied
}

func decidedGranted(c *analyze.Credential, denial *analyze.Use) bool {
	decided := analyze.Judge(c.Plans(), denial).Decided
	return decided != nil && decided.Granted
}
