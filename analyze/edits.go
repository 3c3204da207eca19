package analyze

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Edits is how registers and policies have changed.
type Edits struct {
	// Widenings are the edits in the window that widened something, oldest first.
	Widenings []*Widening
	// Fresh are the versions that history does not hold yet.
	Fresh []model.Declaration
	// Broken holds the tasks, and BrokenAgents the agents, whose register or policy does not load today.
	Broken, BrokenAgents map[string]bool
	// Deleted gives the time at which each task's register, or agent's policy, was found gone.
	Deleted, DeletedAgents map[string]time.Time
	// Added lists the tasks that are new in this run, and Renamed gives the former name of those renamed in it.
	Added   []string
	Renamed map[string]string

	brokenCredentials []string
	// lastWhole holds the last version, before it was deleted, of each register and policy.
	lastWhole map[declarationKey]model.Declaration
}

// Widening is one edit that lets a task or an agent's callers do more.
type Widening struct {
	Kind model.DeclarationKind
	Name string
	At   time.Time
	File string
	// Changes say what it widened, each with its line in today's file if the edit is this run's.
	Changes []model.Evidence
	// Permissions and Resources are those that it added.
	Permissions, Resources []string
	// Today: this run is the first to see it.
	Today bool
	// Guarded: a forbidden call came with it.
	Guarded bool
}

func encode[T any](value T) string {
	text, _ := json.Marshal(value) // Registers and policies hold only strings, numbers and lists.
	return string(text)
}

// decode reads a stored declaration, which encode wrote.
func decode[T any](body string) (value T) {
	if body != "" {
		_ = json.Unmarshal([]byte(body), &value)
	}
	return value
}

// Declare turns documents into the form in which history keeps them.
func Declare(docs model.Documents, asOf time.Time) []model.Declaration {
	bodies, files := map[string][]string{}, map[string]string{}
	for i := range docs.Registers {
		r := &docs.Registers[i]
		bodies[r.Task], files[r.Task] = append(bodies[r.Task], encode(r)), r.File
	}
	var all []model.Declaration
	for _, task := range slices.Sorted(maps.Keys(bodies)) {
		all = append(all, model.Declaration{Kind: model.RegisterKind, Name: task, AsOf: asOf, File: files[task], Body: "[" + strings.Join(model.Set(bodies[task]), ",") + "]"})
	}
	seen := map[string]bool{}
	for _, p := range docs.Policies {
		if name := AgentKey(p.Agent); !seen[name] {
			seen[name], all = true, append(all, model.Declaration{Kind: model.PolicyKind, Name: name, AsOf: asOf, File: p.File, Body: encode(p)})
		}
	}
	return all
}

// Undeclare returns the documents that the latest of the declarations hold.
func Undeclare(declarations []model.Declaration) (docs model.Documents) {
	current := map[declarationKey]model.Declaration{}
	for _, d := range declarations {
		current[keyOf(d)] = d
	}
	for _, d := range declarations {
		if current[keyOf(d)] != d || d.Body == "" {
			continue
		}
		if d.Kind == model.PolicyKind {
			policy := decode[model.Policy](d.Body)
			policy.File = d.File
			docs.Policies = append(docs.Policies, policy)
			continue
		}
		for _, r := range decode[[]model.Register](d.Body) {
			r.File = d.File
			docs.Registers = append(docs.Registers, r)
		}
	}
	return docs
}

type declarationKey struct {
	kind model.DeclarationKind
	name string
}

func keyOf(d model.Declaration) declarationKey { return declarationKey{d.Kind, d.Name} }

// compareDeclarations replays history's versions, then today's documents, and notes what each step widened.
func (a *Access) compareDeclarations() {
	e := &a.Edits
	*e = Edits{
		Broken: map[string]bool{}, BrokenAgents: map[string]bool{}, Renamed: map[string]string{},
		Deleted: map[string]time.Time{}, DeletedAgents: map[string]time.Time{}, lastWhole: map[declarationKey]model.Declaration{},
	}
	current := map[declarationKey]model.Declaration{}
	for rest := a.Declarations; len(rest) > 0; {
		// A run's versions share its time, and never name one task twice.
		n, named := 0, map[declarationKey]bool{}
		for ; n < len(rest) && rest[n].AsOf.Equal(rest[0].AsOf) && !named[keyOf(rest[n])]; n++ {
			named[keyOf(rest[n])] = true
		}
		a.step(current, rest[:n], false)
		rest = rest[n:]
	}
	a.noteBroken(current)

	today := map[declarationKey]bool{}
	for _, d := range Declare(a.Documents, a.AsOf) {
		today[keyOf(d)] = true
		if old := current[keyOf(d)]; (old.Body != d.Body || old.File != d.File) && !e.isBroken(d) {
			e.Fresh = append(e.Fresh, d)
		}
	}
	for _, d := range a.Declarations {
		if old := current[keyOf(d)]; old == d && d.Body != "" && !today[keyOf(d)] && !e.isBroken(d) {
			e.Fresh = append(e.Fresh, model.Declaration{Kind: d.Kind, Name: d.Name, AsOf: a.AsOf, File: d.File})
		}
	}
	a.step(current, e.Fresh, true)

	// A broken policy is stood in for by its last good version.
	a.policies = map[string]*model.Policy{}
	for agent := range e.BrokenAgents {
		if body := current[declarationKey{model.PolicyKind, agent}].Body; body != "" {
			a.policies[agent] = new(decode[model.Policy](body))
		}
	}
	for i, p := range slices.Backward(a.Documents.Policies) {
		a.policies[AgentKey(p.Agent)] = &a.Documents.Policies[i]
	}
}

func (e *Edits) isBroken(d model.Declaration) bool {
	return d.Kind == model.RegisterKind && e.Broken[d.Name] || d.Kind == model.PolicyKind && e.BrokenAgents[d.Name]
}

// noteBroken works out which tasks and agents the broken documents were, by their names or their files.
func (a *Access) noteBroken(current map[declarationKey]model.Declaration) {
	e, files, sound := &a.Edits, map[string]bool{}, map[declarationKey]bool{}
	for _, b := range a.Documents.Broken {
		e.Broken[b.Task], files[b.File], e.brokenCredentials = true, true, append(e.brokenCredentials, b.Credentials...)
	}
	for _, p := range a.Documents.BrokenPolicies {
		e.BrokenAgents[AgentKey(p.Agent)], files[p.File] = true, true
	}
	delete(e.Broken, "")
	delete(e.BrokenAgents, "")
	if len(files) == 0 {
		return
	}
	for _, d := range Declare(a.Documents, a.AsOf) {
		sound[keyOf(d)] = true
	}
	for key, d := range current {
		if d.Body == "" || !e.isBroken(d) && (!files[d.File] || sound[key]) {
			continue
		}
		if d.Kind == model.PolicyKind {
			e.BrokenAgents[d.Name] = true
			continue
		}
		e.Broken[d.Name] = true
		for _, r := range decode[[]model.Register](d.Body) {
			e.brokenCredentials = append(e.brokenCredentials, r.Credentials...)
		}
	}
}

// step applies one run's versions.
func (a *Access) step(current map[declarationKey]model.Declaration, versions []model.Declaration, today bool) {
	e, first := &a.Edits, len(current) == 0
	limited := sync.OnceValue(func() map[string]bool { return credentialsNamed(current) })
	var gone []model.Declaration
	for _, d := range versions {
		if d.Body == "" && d.Kind == model.RegisterKind {
			gone = append(gone, current[keyOf(d)])
		}
	}
	for _, d := range versions {
		old := current[keyOf(d)]
		if d.Kind == model.PolicyKind {
			if delete(e.DeletedAgents, d.Name); d.Body == "" {
				e.DeletedAgents[d.Name] = d.AsOf
			}
		} else if delete(e.Deleted, d.Name); d.Body == "" {
			continue
		} else if i := renamedFrom(d, old, gone); i >= 0 {
			old = gone[i]
			if gone = slices.Delete(gone, i, i+1); today {
				e.Renamed[d.Name] = old.Name
			}
		} else if old.Body == "" && today {
			e.Added = append(e.Added, d.Name)
		}
		if old.Body == "" {
			old = e.lastWhole[keyOf(d)]
		}
		if !first && old.Body != d.Body && !d.AsOf.Before(a.From) {
			e.widened(a.compare(old, d, limited, today))
		}
	}
	for _, old := range gone {
		if e.Deleted[old.Name] = versions[0].AsOf; !versions[0].AsOf.Before(a.From) {
			e.widened(&Widening{Kind: old.Kind, Name: old.Name, At: versions[0].AsOf, File: old.File, Changes: []model.Evidence{{What: "was deleted, so nothing limits its credentials"}}})
		}
	}
	for _, d := range versions {
		if current[keyOf(d)] = d; d.Body != "" {
			e.lastWhole[keyOf(d)] = d
		}
	}
}

// credentialsNamed holds, in lower case, every entry of the registers' credentials.
func credentialsNamed(current map[declarationKey]model.Declaration) map[string]bool {
	named := map[string]bool{}
	for _, d := range current {
		if d.Kind == model.RegisterKind {
			for _, name := range merged(decode[[]model.Register](d.Body)).Credentials {
				named[strings.ToLower(name)] = true
			}
		}
	}
	return named
}

func (e *Edits) widened(w *Widening) {
	for i := range w.Changes {
		w.Changes[i].File, w.Changes[i].Time = w.File, w.At
	}
	if len(w.Changes) > 0 {
		e.Widenings = append(e.Widenings, w)
	}
}

// renamedFrom finds, among the registers that went, the one that a new task rewords: it has the same
// credentials or, where it names none, the same file.
func renamedFrom(d, old model.Declaration, gone []model.Declaration) int {
	if old.Body != "" || len(gone) == 0 {
		return -1
	}
	credentials := merged(decode[[]model.Register](d.Body)).Credentials
	if i := slices.IndexFunc(gone, func(g model.Declaration) bool {
		return len(credentials) > 0 && slices.Equal(merged(decode[[]model.Register](g.Body)).Credentials, credentials)
	}); i >= 0 {
		return i
	}
	return slices.IndexFunc(gone, func(g model.Declaration) bool {
		return g.File == d.File && len(merged(decode[[]model.Register](g.Body)).Credentials) == 0
	})
}
