package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/analyze"
	"github.com/scopedrift/scopedrift/internal/model"
)

// aboutTask starts a finding on a register.
func aboutTask(t *analyze.Task) *model.Finding {
	return &model.Finding{
		Provider: t.Plan().Provider.Traits().Name, Task: t.Task, Owner: t.Owner, Resource: strings.Join(t.Plan().Resources, " "),
		Subject: model.Subject{Parts: []string{t.Task}, Tasks: []string{t.Task}},
	}
}

var mixedAuthority = Rule{
	RuleInfo: model.RuleInfo{
		ID: "mixed-authority", Category: model.ScopeCreep, Severity: model.Medium, Basis: model.OnDocuments,
		Title:    "One task holds powers that should be apart",
		Fires:    "A register's calls both read several resources and write; or both write a branch and merge it.",
		NotWhen:  "It reads and writes one resource; or the merge is forbidden.",
		Why:      "What an agent reads can steer it. With broad reads and a write it can be made to leak; with a push and a merge it needs no review.",
		Fix:      "Split the task in two, each with its own credential.",
		Controls: leastPrivilege,
	},
	Check: func(a *analyze.Access, out *Output) {
		for _, t := range a.Tasks {
			var read []string
			var reader, writer, pusher, merger *analyze.Allowed
			plan := t.Plan()
			for _, call := range plan.Allowed {
				if call.Need.Free || slices.ContainsFunc(plan.Forbidden, func(m *analyze.Matcher) bool { return m.Covers(&call.Matcher) }) {
					continue
				}
				if !writes(call) {
					read, reader = append(read, call.Reach()...), call
					continue
				}
				if writer = cmp.Or(writer, call); call.Need.WritesBranch {
					pusher = call
				}
				if call.Need.Merges {
					merger = call
				}
			}
			f := aboutTask(t)
			switch read = model.Set(read); {
			case pusher != nil && merger != nil:
				f.Call, f.Evidence = merger.String(), []model.Evidence{t.Evidence(merger.Line, "it merges"), t.Evidence(pusher.Line, "it writes a branch")}
				f.Summary = fmt.Sprintf("The task %q can both write a branch (%s) and merge it (%s), so its changes need no review.", t.Task, pusher, merger)
				f.Fix = fmt.Sprintf("Move %s to forbidden_calls, and leave merging to a person or another task.", merger)
			case writer != nil && several(plan.Provider, read):
				f.Call, f.Evidence = writer.String(), []model.Evidence{t.Evidence(writer.Line, "it writes"), t.Evidence(reader.Line, "it reads")}
				f.Summary = fmt.Sprintf("The task %q reads %s and also writes (%s), so what it reads in one place can leave through another.", t.Task, listResources(read), writer)
				f.Fix = "Split it into a task that reads and a task that writes, each with its own credential."
			default:
				continue
			}
			out.Report(f)
		}
	},
}

// writes trusts the register's own word where the provider has none.
func writes(call *analyze.Allowed) bool {
	readOnly := len(call.Permissions) > 0 && !slices.ContainsFunc(call.Permissions, func(p string) bool { return !strings.HasSuffix(p, ":read") })
	return call.Need.Write && (call.Need.Mapped() || !readOnly)
}

// several reports whether the patterns stand for more than one resource. What lies inside one is that one, and so
// is the organisation around it.
func several(p model.Provider, resources []string) bool {
	wholes := slices.Clone(resources)
	if container, ok := p.(model.Container); ok {
		wholes = distinct(resources, container.Whole)
	}
	roots := slices.DeleteFunc(slices.Clone(wholes), func(r string) bool {
		return slices.ContainsFunc(wholes, func(other string) bool { return strings.HasPrefix(other, r+"/") })
	})
	return len(roots) > 1 || len(roots) == 1 && strings.Contains(roots[0], "*")
}

var registerWidened = Rule{
	RuleInfo: model.RuleInfo{
		ID: model.RegisterWidened, Category: model.ScopeCreep, Severity: model.Medium, Basis: model.OnDocuments,
		Title: "A register or policy was widened",
		Fires: "Since the last run, or `--base`, a register gained a call, permission, resource, credential or `rare`; lost a constraint, approval, " +
			"credential or forbidden call; or was deleted; or an agent policy was loosened. It is high if no forbidden call came with it, " +
			"and stays open for the window or until decided.",
		NotWhen:  "It was reordered, reworded, narrowed or moved; or this is the first run.",
		Why:      "Editing the register is the easiest way to make a finding go away, and it can hide in a small pull request.",
		Fix:      "Have someone other than the author confirm the edit, or revert it.",
		Controls: leastPrivilege,
	},
	Check: func(a *analyze.Access, out *Output) {
		tasks := map[string]*analyze.Task{}
		for _, t := range a.Tasks {
			tasks[t.Task] = t
		}
		for _, edits := range groupBy(a.Edits.Widenings, func(w *analyze.Widening) ([2]string, bool) { return [2]string{string(w.Kind), w.Name}, true }) {
			first, last := edits[0], edits[len(edits)-1]
			f, what := &model.Finding{Task: last.Name}, fmt.Sprintf("The register for %q", last.Name)
			if last.Kind == model.PolicyKind {
				f, what = &model.Finding{Provider: last.Name}, "The policy of "+last.Name
			} else if t := tasks[last.Name]; t != nil {
				f = aboutTask(t)
			}
			f.Subject = model.Subject{Parts: []string{string(last.Kind), last.Name}}
			var changes, permissions, resources []string
			for _, w := range slices.Backward(edits) {
				if f.Evidence = append(f.Evidence, w.Changes...); !w.Guarded {
					f.Severity = model.High
				}
				permissions, resources = append(permissions, w.Permissions...), append(resources, w.Resources...)
			}
			for _, change := range f.Evidence {
				changes = append(changes, change.What)
			}
			f.Permission, f.Resource = strings.Join(model.Set(permissions), " "), strings.Join(model.Set(resources), " ")
			f.Count, f.FirstSeen, f.LastSeen = int64(len(changes)), first.At, last.At
			f.Summary = fmt.Sprintf("%s %s.", what, model.List(changes))
			f.Fix = "Have someone other than its author confirm the edit, or revert it."
			if f.Severity == model.High && last.Kind == model.RegisterKind && tasks[last.Name] != nil {
				f.Fix += " If it stays, add the dangerous calls next to it to forbidden_calls."
			}
			out.Report(f)
		}
	},
}
