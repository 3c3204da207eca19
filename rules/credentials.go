package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/route"
)

var personalToken = Rule{
	RuleInfo: model.RuleInfo{
		ID: "personal-token", Category: model.ScopeCreep, Severity: model.Medium, Basis: model.OnGrants,
		Title:    "An agent runs on a person's token",
		Fires:    "A bound credential is a personal access token and not a service identity.",
		NotWhen:  "Its owner is listed in `service_accounts`, or the provider marks it as a bot.",
		Why:      "The agent's calls look like the person's, its access follows the person's, and it breaks or lingers when they leave.",
		Fix:      "Give the task an app, a role or a service account of its own.",
		Controls: leastPrivilege,
	},
	Check: func(a *analyze.Access, out *Output) {
		var machines []string
		for _, account := range a.Thresholds.ServiceAccounts {
			machines = append(machines, strings.ToLower(account))
		}
		for _, c := range a.Credentials {
			switch {
			case !grantsJudged(c) || !c.Bound() || c.Bot || route.GlobAny(machines, strings.ToLower(c.Owner)):
			case c.Type == "":
				out.Undecided(c, "its type is unknown: add type to the inventory")
			case c.GeneralType() == model.TypePAT:
				f, owner := onWhole(judged(c), c), ""
				if c.Owner != "" {
					owner = " of " + c.Owner
				}
				f.Summary = fmt.Sprintf("%s, which %s names, is a personal access token%s.", c.Title(), registerOf(c), owner)
				f.Fix = "Give the task an app, role or service account of its own; or, if the owner is a machine account, list it under service_accounts in scopedrift.yaml."
				if analyze.Unnamed(c.Owner) {
					f.Confidence = model.Likely
					f.Fix += " No input names the owner, who may be a bot: " + c.Provider.Traits().InventoryAdvice + "."
				}
				out.Report(f)
			}
		}
	},
}

var sharedCredential = Rule{
	RuleInfo: model.RuleInfo{
		ID: "shared-credential", Category: model.ScopeCreep, Severity: model.Medium, Basis: model.OnGrants,
		Title:    "One credential serves tasks with different needs",
		Fires:    "A credential is bound to tasks that differ in resources or permissions.",
		NotWhen:  "The tasks need the same resources and permissions.",
		Why:      "Each task gets the sum of all their access, and none can be revoked alone.",
		Fix:      "Give each task a credential of its own.",
		Controls: append(slices.Clip(leastPrivilege), "OWASP NHI9"),
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, c := range a.Credentials {
			if !grantsJudged(c) || len(c.TaskNames()) < 2 {
				continue
			}
			var differences []string
			if len(distinct(c.Plans(), func(p *analyze.Plan) string { return fmt.Sprint(p.Reach()) })) > 1 {
				differences = append(differences, "resources")
			}
			if len(distinct(c.Plans(), func(p *analyze.Plan) string { return fmt.Sprint(model.Least(c.Provider, p.Needed())) })) > 1 {
				differences = append(differences, "permissions")
			}
			if len(differences) == 0 {
				if slices.ContainsFunc(c.Plans(), func(p *analyze.Plan) bool { return len(p.Needed()) == 0 || len(p.Reach()) == 0 }) {
					out.Undecided(c, "its registers do not say enough to be compared: add resource, and permission to each call")
				}
				continue
			}
			f := onWhole(judged(c), c)
			f.Count, f.Evidence = int64(len(c.Tasks)), append(f.Evidence, cite(c.Tasks, "a register that names it")...)
			f.Summary = fmt.Sprintf("%s serves %s that need different %s: %s.", c.Title(), model.Count(len(c.TaskNames()), "task"), model.List(differences), model.List(c.TaskNames()))
			f.Fix = fmt.Sprintf("Give each task a credential of its own, with only what its register needs, and revoke %s.", c.Title())
			out.Report(f)
		}
	},
}
