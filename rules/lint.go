package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

var registerLint = Rule{
	RuleInfo: model.RuleInfo{
		ID: "register-lint", Category: model.ScopeCreep, Severity: model.Low, Basis: model.OnDocuments,
		Title: "A register is incomplete",
		Fires: "A call has no purpose, a permission that does not enable it, a resource outside `resource`, or a constraint with no `enforced_by` " +
			"or in wording that cannot be checked; the task writes and forbids nothing nearby; it is in production with no approver or rollback; " +
			"or it names no credentials, or one that matches nothing.",
		NotWhen:  "The provider's table does not know the call or the permission.",
		Why:      "A register can only catch what it states, about the credentials that it names.",
		Fix:      "Mend each line that the finding cites.",
		Controls: leastPrivilege,
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, tasks := range groupBy(a.Tasks, func(t *analyze.Task) (string, bool) { return t.Task, true }) {
			l := &linter{}
			for _, l.task = range tasks {
				l.credentials(a.Stored)
				l.register()
			}
			if len(l.problems) == 0 {
				continue
			}
			f, says := aboutTask(tasks[0]), make([]string, len(l.problems))
			for i, problem := range l.problems {
				says[i] = problem.What
			}
			f.Count, f.Evidence = int64(len(says)), l.problems
			f.Summary = fmt.Sprintf("In the register for %q, %s.", f.Task, model.List(says))
			f.Fix = "In the register, " + model.List(l.fixes) + "."
			out.Report(f)
		}
	},
}

type linter struct {
	task     *analyze.Task
	problems []model.Evidence
	fixes    []string
}

func (l *linter) say(line int, fix, format string, args ...any) {
	if l.problems = append(l.problems, l.task.Evidence(line, fmt.Sprintf(format, args...))); !slices.Contains(l.fixes, fix) {
		l.fixes = append(l.fixes, fix)
	}
}

func (l *linter) credentials(stored bool) {
	t := l.task
	if len(t.Credentials) == 0 {
		var fits []string
		if stored {
			for _, c := range t.BestFits() {
				fits = append(fits, c.Title())
			}
		}
		if len(fits) > 0 {
			l.say(t.Line, "add credentials", "no credentials are named (the calls of %s fit it best)", model.List(fits))
		} else {
			l.say(t.Line, "add credentials", "no credentials are named")
		}
	}
	for _, name := range t.Unmatched {
		l.say(t.CredentialsLine, "correct the credential's name or add its inventory", "the credential %s matches nothing", name)
	}
}

func (l *linter) register() {
	t, plan := l.task, l.task.Plan()
	if t.Environment == "production" || t.Environment == "prod" {
		if t.Approver == "" {
			l.say(t.Line, "add approver", "production has no approver")
		}
		if t.Rollback == "" {
			l.say(t.Line, "add rollback", "production has no rollback")
		}
	}
	unguarded := false
	for _, call := range plan.Allowed {
		l.call(call)
		if !unguarded && writes(call) && !slices.ContainsFunc(plan.Forbidden, func(m *analyze.Matcher) bool { return near(m, call) }) {
			unguarded = true
			l.say(call.Line, "forbid the dangerous calls next to its writes", "%s writes with no forbidden call near it", call)
		}
	}
}

// near reports whether a forbidden call can be on the resource of a declared one.
func near(forbidden *analyze.Matcher, call *analyze.Allowed) bool {
	resource, reach := forbidden.Target.Resource, call.Reach()
	return resource == "" || len(reach) == 0 || analyze.Around(reach, resource) ||
		slices.ContainsFunc(reach, func(r string) bool { return analyze.Within([]string{resource}, r) })
}

func (l *linter) call(call *analyze.Allowed) {
	plan := call.Plan
	if call.Declared.Purpose == "" {
		l.say(call.Line, "add each call's purpose", "%s has no purpose", call)
	}
	opaque := slices.ContainsFunc(call.Permissions, func(p string) bool { return plan.Provider.Grant(p).Opaque })
	if len(call.Permissions) > 0 && !call.Enabled() && !opaque {
		l.say(call.Line, "correct the permission", "%s does not enable %s, which takes %s",
			model.List(call.Permissions), call, strings.Join(call.Need.Permissions, " or "))
	}
	if resource := call.Target.Resource; len(plan.Resources) > 0 && resource != "" && !call.Confined() && !analyze.Unnamed(resource) && !analyze.Around(plan.Resources, resource) {
		l.say(call.Line, "add the resource or remove the call", "%s is outside the resource %s", call, model.List(plan.Resources))
	}
	if len(call.Clauses) > 0 && call.Declared.EnforcedBy == "" {
		l.say(call.Line, "say what enforces the constraint in enforced_by", "the constraint on %s has no enforced_by", call)
	}
	for _, clause := range call.Clauses {
		if clause.Field == "" {
			l.say(call.Line, "reword the constraint ("+clause.Problem+")", "the clause %q cannot be checked", clause.Text)
		}
	}
}
