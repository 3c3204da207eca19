package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// bind makes the tasks, and ties each to the credentials that it names.
func (a *Access) bind() {
	for i := range a.Documents.Registers {
		a.Tasks = append(a.Tasks, &Task{Register: &a.Documents.Registers[i], access: a})
	}
	// A copy of a file is the same register.
	bodies := make(map[*Task]string, len(a.Tasks))
	for _, t := range a.Tasks {
		bodies[t] = encode(t.Register)
	}
	slices.SortStableFunc(a.Tasks, func(x, y *Task) int {
		return cmp.Or(strings.Compare(x.Task, y.Task), strings.Compare(bodies[x], bodies[y]))
	})
	a.Tasks = slices.CompactFunc(a.Tasks, func(x, y *Task) bool { return bodies[x] == bodies[y] })
	if !a.Stored {
		return
	}
	index := a.handles()
	a.Tasks = slices.DeleteFunc(a.Tasks, func(t *Task) bool { return !a.bindTask(t, index) })
	a.bindRenamed(index)
	for _, name := range a.Edits.brokenCredentials {
		for _, c := range WithSessions(index.all(name)) {
			c.Unjudged = true
		}
	}
	for _, c := range a.Credentials {
		if c.Unjudged {
			c.Tasks = nil
		}
	}
}

// bindRenamed keeps a credential that no register names with the registers that have its former name. Otherwise
// renaming a token would end its findings.
func (a *Access) bindRenamed(index handles) {
	former := map[string][]*Credential{}
	for _, c := range filter(a.Credentials, func(c *Credential) bool { return len(c.Tasks) == 0 }) {
		for _, name := range c.formerNames() {
			former[name] = append(former[name], c)
		}
	}
	for _, t := range a.Tasks {
		for _, name := range t.Credentials {
			renamed, err := handles{names: former}.find(name, t.Provider)
			if err != nil || len(renamed) == 0 {
				continue
			}
			if current, _ := index.find(name, t.Provider); len(current) == 0 || current[0].sameOwner(renamed[0]) {
				t.bind(renamed)
				t.Unmatched = slices.DeleteFunc(t.Unmatched, func(entry string) bool { return entry == name })
			}
		}
	}
}

func (c *Credential) formerNames() (names []string) {
	for _, t := range c.tracks {
		for _, v := range t.versions {
			if v.Supplement == "" && v.Name != "" && (v.Name != c.Name || v.Owner != c.Owner) {
				names = append(names, strings.ToLower(v.Name), strings.ToLower(v.Owner+"/"+v.Name))
			}
		}
	}
	return model.Set(names)
}

// handles indexes credentials by what a register may call them: first ids, then names.
type handles struct{ ids, names map[string][]*Credential }

func (a *Access) handles() handles {
	if a.byHandle.ids != nil {
		return a.byHandle
	}
	h := handles{map[string][]*Credential{}, map[string][]*Credential{}}
	for _, c := range a.Credentials {
		ids, names := c.handles()
		for _, id := range ids {
			h.ids[id] = append(h.ids[id], c)
		}
		for _, name := range names {
			h.names[name] = append(h.names[name], c)
		}
	}
	a.byHandle = h
	return h
}

// handles lists what a register may call the credential. The names are in lower case.
func (c *Credential) handles() (ids, names []string) {
	ids = []string{c.Label(), model.CredentialID(c.Ref)}
	if c.Name != "" {
		names = append(names, c.Name, c.Owner+"/"+c.Name)
	}
	for alias := range c.aliases {
		switch scheme, value, _ := strings.Cut(alias, ":"); scheme {
		case "hash":
			ids = append(ids, value)
		case "role", "user", "app":
			names = append(names, value, strings.TrimPrefix(value, scheme+"/"), scheme+"/"+value)
		}
	}
	if c.machineOwned() {
		names = append(names, c.Owner)
	}
	if org := c.holder().org; org != "" {
		names = append(names, org+"/"+c.Owner)
	}
	for i := range names {
		names[i] = strings.ToLower(names[i])
	}
	return model.Set(ids), model.Set(names)
}

func (h handles) all(name string) []*Credential {
	return slices.Concat(h.ids[name], h.names[strings.ToLower(name)])
}

// find returns the credentials that one entry binds, or all the candidates and why it is ambiguous.
func (h handles) find(name, provider string) ([]*Credential, error) {
	ofProvider := func(c *Credential) bool { return provider == "" || c.Ref.Provider == provider }
	if found := filter(h.ids[name], ofProvider); len(found) > 1 {
		return found, fmt.Errorf("%q is the id of %s: add provider, or name it as owner/name or by its ID on the Credentials sheet", name, describeAll(found))
	} else if len(found) == 1 {
		return found, nil
	}
	found := filter(h.names[strings.ToLower(name)], ofProvider)
	// A former owner's dead token does not make the name ambiguous.
	deciding := filter(found, (*Credential).Live)
	if len(deciding) == 0 {
		deciding = found
	}
	if len(deciding) == 0 {
		return nil, nil
	}
	// One of unknown organisation fits any, so the others are held against one that names it.
	first := deciding[max(slices.IndexFunc(deciding, func(c *Credential) bool { return c.holder().org != "" }), 0)]
	if slices.ContainsFunc(deciding, func(c *Credential) bool { return !first.sameOwner(c) }) {
		return found, fmt.Errorf("%q is ambiguous: it names %s; write owner/name or the id, or add provider", name, describeAll(deciding))
	}
	return filter(found, first.sameOwner), nil
}

func (c *Credential) sameOwner(other *Credential) bool {
	org, otherOrg := c.holder().org, other.holder().org
	return c.Ref.Provider == other.Ref.Provider && c.Instance == other.Instance && strings.EqualFold(c.Owner, other.Owner) &&
		(org == otherOrg || org == "" || otherOrg == "")
}

// WithSessions adds the sessions of the credentials' holders: a key can do through one all that it may not do itself.
func WithSessions(credentials []*Credential) []*Credential {
	all := slices.Clone(credentials)
	for _, c := range credentials {
		if c.pool != nil {
			all = append(all, c.pool.sessions...)
		}
	}
	return all
}

func describeAll(credentials []*Credential) string {
	var list []string
	for _, c := range credentials {
		owner := strings.TrimPrefix(c.holder().org+"/"+cmp.Or(c.Owner, "an unknown owner"), "/")
		list = append(list, strings.Join(strings.Fields(fmt.Sprintf("%s %s %s of %s", c.Ref.Provider, c.Type, c.Label(), owner)), " "))
	}
	return model.List(list)
}

// Find returns the credentials that a register would bind under a name.
func (a *Access) Find(name, provider string) ([]*Credential, error) {
	return a.handles().find(name, provider)
}

// bindTask reports whether the register is sound.
func (a *Access) bindTask(t *Task, index handles) bool {
	sound := true
	for _, name := range t.Credentials {
		found, err := index.find(name, t.Provider)
		if err != nil {
			sound, a.Faults = false, append(a.Faults, Fault{t.File, t.CredentialsLine, "credentials: " + err.Error()})
		} else if len(found) == 0 {
			t.Unmatched = append(t.Unmatched, name)
		}
		t.bind(found)
	}
	if !sound {
		a.Edits.Broken[t.Task] = true
		for _, c := range t.Bound {
			c.Unjudged = true
		}
	}
	return sound
}

func (t *Task) bind(credentials []*Credential) {
	for _, c := range WithSessions(credentials) {
		if n := len(c.Tasks); n == 0 || c.Tasks[n-1] != t {
			t.Bound, c.Tasks = append(t.Bound, c), append(c.Tasks, t)
		}
	}
}

// Plans returns the credential's registers as its provider reads them.
func (c *Credential) Plans() []*Plan {
	plans := make([]*Plan, len(c.Tasks))
	for i, t := range c.Tasks {
		plans[i] = t.PlanFor(c.Provider)
	}
	return plans
}

// BestFits returns the few unbound credentials whose successful calls the task matches best.
func (t *Task) BestFits() []*Credential {
	type fit struct {
		c     *Credential
		score float64
	}
	var fits []fit
	for _, c := range t.access.candidatesFor(t) {
		plan, made := t.PlanFor(c.Provider), map[*Allowed]bool{}
		var matched, all int64
		for _, u := range c.Uses {
			if !u.Succeeded() || u.Need().Free || u.Call.Flags.Has(model.Indirect) {
				continue
			}
			all += u.Count
			if i := slices.IndexFunc(plan.Allowed, func(call *Allowed) bool { return call.match(u) != no }); i >= 0 {
				matched, made[plan.Allowed[i]] = matched+u.Count, true
			}
		}
		if matched > 0 {
			fits = append(fits, fit{c, float64(matched) / float64(all) * float64(len(made))})
		}
	}
	slices.SortStableFunc(fits, func(x, y fit) int { return cmp.Compare(y.score, x.score) })
	var best []*Credential
	for _, f := range fits[:min(len(fits), 3)] {
		best = append(best, f.c)
	}
	return best
}

// candidatesFor narrows the search to the unbound credentials that touched one of the task's resources.
func (a *Access) candidatesFor(t *Task) []*Credential {
	if a.unboundBy == nil {
		a.unboundBy = map[string][]*Credential{}
		for _, c := range a.Credentials {
			for _, u := range c.Uses {
				if list := a.unboundBy[u.Call.Resource]; len(c.Tasks) == 0 && (len(list) == 0 || list[len(list)-1] != c) {
					a.unboundBy[u.Call.Resource] = append(list, c)
				}
			}
		}
	}
	reach, chosen := t.Plan().Reach(), map[*Credential]bool{}
	for resource, credentials := range a.unboundBy {
		if len(reach) == 0 || resource == "" && t.Plan().Provider.Traits().Name == t.Provider || Around(reach, resource) {
			for _, c := range credentials {
				chosen[c] = true
			}
		}
	}
	return filter(a.Credentials, func(c *Credential) bool { return chosen[c] && (t.Provider == "" || t.Provider == c.Ref.Provider) })
}
