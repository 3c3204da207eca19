package store

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/scopedrift/scopedrift/internal/model"
)

// taskOwners unpacks actors and calls, and decides whose each task is, at any age: a task-owner file's word, the
// latest file first, or else the verified caller that first created it. Agents are numbered, since every event is
// joined by one.
const taskOwners = `
CREATE OR REPLACE TEMP MACRO agent_key(name) AS regexp_replace(trim(lower(name)), '\s+', '-', 'g');

CREATE OR REPLACE TEMP TABLE caller AS
SELECT id AS actor, agent_key(f[1]) AS provider, dense_rank() OVER (ORDER BY agent_key(f[1]))::INTEGER AS agent, f[7] AS principal, f[8] AS tenant
FROM (SELECT id, string_split(packed, chr(31)) AS f FROM actor);

CREATE OR REPLACE TEMP TABLE act AS
SELECT id AS call, f[3]::INTEGER & %d <> 0 AS continued, f[14] AS outcome, f[16] AS operation, f[18] AS state
FROM (SELECT id, string_split(packed, chr(31)) AS f FROM call);

CREATE OR REPLACE TEMP TABLE task_owner AS
WITH claim AS MATERIALIZED (
  SELECT agent, task, principal, tenant, -modified AS rank
  FROM owner JOIN ledger ON ledger.id = input JOIN (SELECT DISTINCT provider, agent FROM caller) c ON c.provider = agent_key(owner.provider)
  UNION ALL
  SELECT agent, task, principal, tenant, time FROM event JOIN caller USING (actor)
  WHERE kind = 20 AND time <= ? AND (principal <> '' OR tenant <> '')
), contested AS MATERIALIZED (SELECT agent, task FROM claim GROUP BY ALL HAVING count(*) > 1)
SELECT agent, task, principal, tenant FROM claim ANTI JOIN contested USING (agent, task)
UNION ALL
(SELECT DISTINCT ON (agent, task) agent, task, principal, tenant FROM claim SEMI JOIN contested USING (agent, task) ORDER BY rank, principal, tenant)`

const (
	// withOwner adds the caller and the task's owner to the events e.
	withOwner = " JOIN caller c USING (actor) LEFT JOIN task_owner o ON o.agent = c.agent AND o.task = e.task "
	whose     = " coalesce(o.principal, '') AS whose, coalesce(o.tenant, '') AS whose_tenant "
	notOwn    = " (o.task IS NULL OR o.principal <> c.principal OR o.tenant <> c.tenant) "
	// firstTask is the task of a group's first event, which is the one that evidence cites.
	firstTask = " min({moment: time, task: task}).task "
)

// Tasks answers questions about the window's A2A calls. Each answer holds only the calls that may be at fault.
type Tasks struct{ events *Events }

// Tasks works out who owns each task. It returns nil, at next to no cost, if no event names a task and the
// caller knows of no other call to an agent.
func (e *Events) Tasks(ctx context.Context, agentsCalled bool) (*Tasks, error) {
	if !agentsCalled {
		if err := e.store.conn.QueryRowContext(ctx, "SELECT EXISTS (FROM event WHERE task > '')").Scan(&agentsCalled); err != nil || !agentsCalled {
			return nil, err
		}
	}
	return &Tasks{e}, e.store.exec(ctx, fmt.Sprintf(taskOwners, model.Continued), e.to)
}

// each runs a query that selects the concrete columns, the owner, the number of tasks, and then any extra ones.
func (t *Tasks) each(ctx context.Context, query string, args, extra []any, each func(model.Touch)) error {
	var touch model.Touch
	args, extra = append([]any{t.events.from, t.events.to}, args...), append([]any{&touch.OwnerPrincipal, &touch.OwnerTenant, &touch.Tasks}, extra...)
	return t.events.concreteUses(ctx, query, args, extra, func(u model.Use) {
		touch.Use = u
		each(touch)
	})
}

func (t *Tasks) list(ctx context.Context, query string, args ...any) (all []model.Touch, err error) {
	err = t.each(ctx, query, args, nil, func(touch model.Touch) { all = append(all, touch) })
	return all, err
}

// One call can be many rows: one for each task that it created, listed or cited, and again for each line that
// continues it. Of those that reach into one party, the first stands for the call. A get, which is most
// of any log, is one row and needs no such sorting.
const touches = `
WITH reach AS MATERIALIZED (
  SELECT actor, call, kind, weight, time, span, e.task, event_id, input, record,` + whose + `,
         if(lower(whose_tenant) IN ('', lower(c.tenant)), whose, lower(whose_tenant)) AS reached
  FROM event e` + withOwner + `WHERE e.task <> '' AND time BETWEEN $1 AND $2 AND` + notOwn + `
), counted AS (
  SELECT actor, call, weight, time, span, task, whose, whose_tenant FROM reach JOIN act USING (call) WHERE operation = $3 AND kind = 0 AND NOT continued
  UNION ALL
  SELECT actor, call, if(row_number() OVER one_call = 1, weight, 0), time, span, task, whose, whose_tenant
  FROM reach JOIN act USING (call) WHERE operation <> $3 OR kind <> 0
  WINDOW one_call AS (PARTITION BY actor, time, operation, outcome, reached, if(event_id = '', concat(input, ':', record), event_id)
                      ORDER BY continued, kind, task, state)
  QUALIFY call = first(call) OVER one_call
)
SELECT ` + grouped + `, '', '',` + firstTask + `, '', whose, whose_tenant, count(DISTINCT task)
FROM counted GROUP BY actor, call, whose, whose_tenant`

// Touches groups the calls on tasks that are not the caller's own, by actor, call and owner. A call that reached
// several owners of one tenant counts in one of their groups.
func (t *Tasks) Touches(ctx context.Context) ([]model.Touch, error) {
	return t.list(ctx, touches, model.GetTask)
}

// Asker is a group of calls that were answered not-found. Groups of one caller share its number.
type Asker struct{ Actor, Call, Caller int32 }

const sweeps = `
WITH miss AS (
  SELECT actor, call, asker, weight, time, span, e.task,
         count(DISTINCT e.task) OVER (PARTITION BY asker ORDER BY time RANGE BETWEEN $3 PRECEDING AND CURRENT ROW) AS ids
  FROM event e JOIN asked USING (actor, call)` + withOwner + `
  WHERE e.task <> '' AND time BETWEEN $1 AND $2 AND NOT (o.task IS NOT NULL AND
    if(o.principal <> '' AND c.principal <> '', o.principal = c.principal AND (c.tenant = '' OR lower(o.tenant) IN ('', lower(c.tenant))),
       o.tenant <> '' AND lower(o.tenant) = lower(c.tenant)))
), burst AS (
  SELECT *, max(ids) OVER (PARTITION BY asker ORDER BY time RANGE BETWEEN CURRENT ROW AND $3 FOLLOWING) AS peak FROM miss QUALIFY peak >= $4
)
SELECT ` + grouped + `, '', '',` + firstTask + `, '', '', '', max(peak) FROM burst GROUP BY actor, call`

// Sweeps returns those of the askers' calls that fall in a period in which their caller asked for at least so many
// ids that are not its own. A group's Tasks is the most in one such period.
func (t *Tasks) Sweeps(ctx context.Context, askers []Asker, period time.Duration, ids int) ([]model.Touch, error) {
	if len(askers) == 0 {
		return nil, nil
	}
	if err := fill(ctx, t.events.store, "asked", "actor INTEGER, call INTEGER, asker INTEGER", askers, func(a *Asker) []driver.Value {
		return []driver.Value{a.Actor, a.Call, a.Caller}
	}); err != nil {
		return nil, err
	}
	return t.list(ctx, sweeps, period.Microseconds(), ids)
}

// An event has its call's start and the state at its end. A message or a stream can outlast a later cancel, so only
// a get proves that a task was canceled before, or that it ended before and not because of the cancel.
const cancels = `
WITH cancel AS MATERIALIZED (
  SELECT DISTINCT ON (agent, task) agent, task, actor, call, weight, time, span, state
  FROM event JOIN act USING (call) JOIN caller USING (actor)
  WHERE kind = 0 AND task <> '' AND time <= $2 AND operation = $3 AND outcome = 'ok' ORDER BY time, key
), earlier AS (
  SELECT k.agent, k.task, min(a.state) FILTER (a.state IN ($6, $7, $8)) AS ended,
         bool_or(a.state IN ($6, $7, $8) AND operation = $4) AS proven, bool_or(a.state = $5 AND operation = $4) AS repeated
  FROM event e JOIN act a USING (call) JOIN caller c USING (actor) JOIN cancel k ON k.agent = c.agent AND k.task = e.task
  WHERE kind IN (0, 20) AND e.time < k.time AND a.state NOT IN ('', 'unknown') AND outcome = 'ok' GROUP BY k.agent, k.task
), judged AS (
  SELECT actor, call, weight, time, span, e.task,` + whose + `, coalesce(ended, if(state IN ($6, $7, $8), state, '')) AS finished,
         proven IS NOT TRUE AS racing, p.task IS NULL AND state IN ('', 'unknown') AS stateless
  FROM cancel e` + withOwner + `LEFT JOIN earlier p ON p.agent = e.agent AND p.task = e.task
  WHERE time >= $1 AND repeated IS NOT TRUE AND (finished <> '' OR stateless OR` + notOwn + `)
)
SELECT ` + grouped + `, '', '',` + firstTask + `, '', whose, whose_tenant, count(*), finished, racing, stateless
FROM judged GROUP BY actor, call, whose, whose_tenant, finished, racing, stateless`

// Cancels groups each task's first successful cancel, unless its owner made it while it is known to have been running.
func (t *Tasks) Cancels(ctx context.Context) (all []model.Cancel, err error) {
	var c model.Cancel
	args := []any{model.CancelTask, model.GetTask, model.TaskCanceled, model.TaskCompleted, model.TaskFailed, model.TaskRejected}
	err = t.each(ctx, cancels, args, []any{&c.Finished, &c.Racing, &c.Stateless}, func(touch model.Touch) {
		c.Touch = touch
		all = append(all, c)
	})
	return all, err
}

const callbacks = `
WITH setting AS MATERIALIZED (
  SELECT actor, call, weight, time, span, task, json_extract_string(nullif(detail, ''), '$.push_url') AS url
  FROM event JOIN act USING (call)
  WHERE kind = 0 AND time BETWEEN $1 AND $2 AND outcome IN ('ok', 'unknown') AND (operation = $3 AND NOT continued OR contains(detail, '"push_url":'))
), owned AS (SELECT e.*,` + whose + `FROM setting e` + withOwner + `)
SELECT ` + grouped + `, '', '',` + firstTask + `, json_object('push_url', url)::VARCHAR, whose, whose_tenant, count(DISTINCT nullif(task, ''))
FROM owned GROUP BY actor, call, url, whose, whose_tenant, task = ''`

// Callbacks groups the calls that set a callback and were not refused, by actor, call, address and the task's owner.
func (t *Tasks) Callbacks(ctx context.Context) ([]model.Touch, error) {
	return t.list(ctx, callbacks, model.CreatePushConfig)
}

// ArtifactLoggers returns the agents whose events in the window show any artifact.
func (t *Tasks) ArtifactLoggers(ctx context.Context) (agents []string, err error) {
	var agent string
	err = t.events.store.each(ctx, `SELECT DISTINCT provider FROM event JOIN caller USING (actor) WHERE time BETWEEN ? AND ? AND contains(detail, '"artifacts":[')`,
		[]any{t.events.from, t.events.to}, []any{&agent}, func() error {
			agents = append(agents, agent)
			return nil
		})
	return agents, err
}

// Limit is an agent's artifact policy.
type Limit struct {
	Agent string
	model.ArtifactPolicy
}

const handovers = `
WITH item AS (
  SELECT e.rowid AS line, actor, call, weight, time, span, task, max_bytes, types, unnest(from_json(nullif(detail, ''),
    '{"artifacts": [{"media_type": "VARCHAR", "bytes": "BIGINT", "secrets": ["VARCHAR"], "withheld": "BOOLEAN"}]}').artifacts) AS a
  FROM event e JOIN caller USING (actor) JOIN artifact_limit USING (provider)
  WHERE kind = 0 AND time BETWEEN $1 AND $2 AND contains(detail, '"artifacts":[') AND (max_bytes > 0 OR types <> '' OR contains(detail, '"secrets":['))
), judged AS (
  SELECT *, lower(trim(split_part(coalesce(a.media_type, ''), ';', 1))) AS media,
         if(types <> '' AND media <> '' AND len(list_filter(string_split(types, chr(31)), lambda p: media GLOB p)) = 0, media, NULL) AS barred,
         if(max_bytes > 0 AND a.bytes > max_bytes, a.bytes, 0) AS oversize, array_to_string(a.secrets, chr(31)) AS secrets,
         max_bytes > 0 AND a.bytes IS NULL AS unsized, types <> '' AND media = '' AS untyped
  FROM item WHERE a.withheld IS NOT TRUE
), suspect AS (
  SELECT actor, call, weight, time, span, task, max(oversize) AS largest, bool_or(unsized) AS no_size, bool_or(untyped) AS no_type,
         coalesce(string_agg(DISTINCT secrets, chr(31) ORDER BY secrets), '') AS kinds, coalesce(string_agg(DISTINCT barred, chr(31) ORDER BY barred), '') AS wrong
  FROM judged WHERE barred IS NOT NULL OR oversize > 0 OR secrets <> '' OR unsized OR untyped GROUP BY line, actor, call, weight, time, span, task
)
SELECT ` + grouped + `, '', '',` + firstTask + `, '', '', '', count(DISTINCT task), kinds, wrong, max(largest), no_size, no_type
FROM suspect GROUP BY actor, call, kinds, wrong, largest > 0, no_size, no_type`

// Handovers groups the calls whose artifacts hold a secret, break their agent's limit or cannot be held against it.
func (t *Tasks) Handovers(ctx context.Context, limits []Limit) (all []model.Handover, err error) {
	if len(limits) == 0 {
		return nil, nil
	}
	if err := fill(ctx, t.events.store, "artifact_limit", "provider VARCHAR, max_bytes BIGINT, types VARCHAR", limits, func(l *Limit) []driver.Value {
		return []driver.Value{l.Agent, l.MaxBytes, strings.ToLower(strings.Join(l.MediaTypes, separator))}
	}); err != nil {
		return nil, err
	}
	var (
		h               model.Handover
		secrets, barred string
	)
	split := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return string(r) == separator })
	}
	err = t.each(ctx, handovers, nil, []any{&secrets, &barred, &h.Oversize, &h.Unsized, &h.Untyped}, func(touch model.Touch) {
		h.Touch, h.Secrets, h.Barred = touch, split(secrets), split(barred)
		all = append(all, h)
	})
	return all, err
}

// ReportedCards lists the agent and file of each card that has an unresolved finding.
func (e *Events) ReportedCards(ctx context.Context) (cards []model.Card, err error) {
	var card model.Card
	err = e.store.each(ctx, `SELECT DISTINCT state ->> '$.provider', unnest(state ->> '$.evidence[*].file') FROM finding
		WHERE status <> ? AND contains(state, '"rule":"card-')`, []any{string(model.Resolved)}, []any{&card.Name, &card.File}, func() error {
		cards = append(cards, card)
		return nil
	})
	return cards, err
}
