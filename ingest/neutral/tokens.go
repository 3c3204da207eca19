package neutral

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scopedrift/scopedrift/ingest"
	"github.com/scopedrift/scopedrift/ingest/record"
	"github.com/scopedrift/scopedrift/internal/model"
)

var (
	tokenColumns = record.NewColumns(append([]string{
		"provider", "instance", "id", "name", "type", "owner", "tenant", "permissions", "resources",
		"created_at", "last_used_at", "expires_at", "revoked_at", "parent",
	}, ingest.StatedKeys...)...)
	ownerColumns = record.NewColumns("provider", "task", "principal", "tenant")

	// eventOnly are fields that show a file to be events that lack their time, and not an inventory.
	eventOnly = record.NewColumns("time", "timestamp", "kind", "method", "path", "action", "operation", "outcome", "credential")

	tokenTypes = []string{model.TypePAT, model.TypeService, model.TypeOAuth, model.TypeRefresh, model.TypeSession, model.TypeKey}
)

// row holds a record's fields under their known names.
type row map[string]record.Value

func readRow(rec record.Value, columns record.Columns) row {
	fields := row{}
	rec.Each(func(key string, value record.Value) {
		if name := columns[columns.Name(key)]; name != "" {
			fields[name] = value
		}
	})
	return fields
}

var tokenFormat = ingest.Format{
	Name: "neutral-tokens", Class: model.ClassInventory, Columns: tokenColumns, Envelopes: []string{"tokens"},
	Detect: func(rec record.Value) bool {
		f := readRow(rec, tokenColumns)
		return f["provider"].Present() && f["id"].Present() && len(readRow(rec, eventOnly)) == 0
	},
	Open: func(source ingest.Source) ingest.RecordReader {
		return func(rec record.Value, out *ingest.Output) error { return readToken(rec, source.Providers, out) }
	},
}

func readToken(rec record.Value, providers model.Providers, out *ingest.Output) error {
	f := readRow(rec, tokenColumns)
	id, err := f["id"].ID()
	t := model.Token{
		Ref:  model.Ref{Provider: strings.ToLower(text(f["provider"])), Instance: text(f["instance"]), ID: strings.TrimSpace(id)},
		Name: text(f["name"]), Owner: text(f["owner"]), Org: text(f["tenant"]), Parent: text(f["parent"]),
		Permissions: f["permissions"].List(), Resources: f["resources"].List(),
	}
	switch {
	case err != nil:
		return fmt.Errorf("id: %w", err)
	case t.Provider == "" || t.ID == "":
		return errors.New("a token needs provider and id")
	}
	if kind := strings.ToLower(text(f["type"])); slices.Contains(tokenTypes, kind) {
		t.Type = kind
	} else if kind != "" {
		out.Problem("type", fmt.Errorf("%s is not one of %s", record.Quote(kind), strings.Join(tokenTypes, ", ")))
	}
	if permissions := f["permissions"].Decoded(); permissions.IsObject() {
		t.Permissions = []string{}
		permissions.Each(func(name string, level record.Value) { t.Permissions = append(t.Permissions, name+":"+level.Text()) })
	} else if cell := permissions.Text(); strings.Contains(cell, ": ") {
		t.Permissions = record.SplitList(strings.ReplaceAll(cell, ": ", ":"))
	}
	provider := providers.Provider(t.Provider)
	for i, permission := range t.Permissions {
		t.Permissions[i] = provider.Permission(permission)
	}
	for i, resource := range t.Resources {
		t.Resources[i] = provider.Resource(resource)
	}
	t.Created = out.Time("created_at", f["created_at"])
	t.LastUsed, t.Expires = out.Moment("last_used_at", f["last_used_at"]), out.Deadline("expires_at", f["expires_at"])
	if t.RevokedAt = out.Deadline("revoked_at", f["revoked_at"]).At; !t.RevokedAt.IsZero() {
		t.State = model.Revoked
	}
	out.Stated(rec)
	out.Token(model.Listing{Provider: t.Provider, Instance: t.Instance, Org: t.Org, Kind: "tokens"}, t)
	return nil
}

var ownerFormat = ingest.Format{
	Name: "task-owners", Class: model.ClassInventory, Columns: ownerColumns, Envelopes: []string{"tasks", "owners"},
	Detect: func(rec record.Value) bool {
		f := readRow(rec, ownerColumns)
		return f["provider"].Present() && f["task"].Present() && (f["principal"].Present() || f["tenant"].Present()) &&
			len(readRow(rec, eventOnly)) == 0
	},
	Open: func(ingest.Source) ingest.RecordReader { return readOwner },
}

func readOwner(rec record.Value, out *ingest.Output) error {
	f := readRow(rec, ownerColumns)
	task, err := f["task"].ID()
	owner := model.TaskOwner{
		Provider: strings.ToLower(text(f["provider"])), Task: strings.TrimSpace(task), Principal: text(f["principal"]), Tenant: text(f["tenant"]),
	}
	switch {
	case err != nil:
		return fmt.Errorf("task: %w", err)
	case owner.Provider == "" || owner.Task == "" || owner.Principal+owner.Tenant == "":
		return errors.New("a task's owner needs provider, task, and principal or tenant")
	}
	out.Owner(owner)
	return nil
}
