package store

import (
	"context"

	"github.com/scopedrift/scopedrift/internal/model"
)

// taskOwners decides whose each task is, at any age: a task-owner file's word, the latest file first, or else
// the verified caller that first created it.
const taskOwners = `
CREATE OR REPLACE TEMP TABLE caller AS
SELECT id AS actor, f[1] AS provider, f[7] AS principal, f[8] AS tenant FROM (SELECT id, string_split(packed, chr(31)) AS f FROM actor);

CREATE OR REPLACE TEMP TABLE task_owner AS
SELECT provider, task, who.principal AS principal, who.tenant AS tenant FROM (
  SELECT provider, task, min({rank: rank, principal: principal, tenant: tenant}) AS who FROM (
    SELECT provider, task, principal, tenant, -modified AS rank FROM owner JOIN ledger ON ledger.id = input
    UNION ALL
    SELECT provider, task, principal, tenant, time FROM event JOIN caller USING (actor)
    WHERE kind = 20 AND time <= ? AND principal || tenant <> '')
  GROUP BY provider, task)`

const touches = `
SELECT ` + grouped + `, '', '', min(e.task), '', coalesce(o.principal, ''), coalesce(o.tenant, ''), count(DISTINCT e.task)
FROM event e JOIN caller c USING (actor) LEFT JOIN task_owner o ON o.provider = c.provider AND o.task = e.task
WHERE e.task <> '' AND time BETWEEN ? AND ? AND (o.task IS NULL OR o.principal <> c.principal OR o.tenant <> c.tenant)
GROUP BY actor, call, o.principal, o.tenant`

// Touches groups the window's calls on tasks that are not the caller's own, by actor, call and owner.
func (e *Events) Touches(ctx context.Context) ([]model.Touch, error) {
	var found bool
	if err := e.store.conn.QueryRowContext(ctx, "SELECT EXISTS (FROM event WHERE task > '')").Scan(&found); err != nil || !found {
		return nil, err
	}
	if err := e.store.exec(ctx, taskOwners, e.to); err != nil {
		return nil, err
	}
	return e.touches(ctx, touches, e.from, e.to)
}

func (e *Events) touches(ctx context.Context, query string, args ...any) ([]model.Touch, error) {
	var all []model.Touch
	var t model.Touch
	err := e.concreteUses(ctx, query, args, []any{&t.OwnerPrincipal, &t.OwnerTenant, &t.Tasks}, func(u model.Use) {
		t.Use = u
		all = append(all, t)
	})
	return all, err
}
