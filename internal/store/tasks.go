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
FROM (SELECT id, string_split(packed, chr(31)) AS f FROM call WHERE id IN (SELECT call FROM event WHERE a2a = 1));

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
		if err := e.store.conn.QueryRowContext(ctx, "SELECT EXISTS (FROM event WHERE a2a = 1)").Scan(&agentsCalled); err != nil || !agentsCalled {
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
  SELECT actor, call, kind, weight, time, span, e.task,` + whose + `,
         hash(if(lower(whose_tenant) IN ('', lower(c.tenant)), whose, lower(whose_tenant)), event_id, if(key & 1 = 0, hash(input, record), 0)) AS party_call
  FROM event e` + withOwner + `WHERE a2a = 1 AND e.task IS NOT NULL AND time BETWEEN $1 AND $2 AND` + notOwn + `
), known AS NOT MATERIALIZED (FROM reach JOIN act USING (call) WHERE outcome <> 'not_found' OR whose <> '' OR whose_tenant <> ''
), counted AS (
  SELECT actor, call, weight, time, span, task, whose, whose_tenant FROM known WHERE operation = $3 AND kind = 0 AND NOT continued
  UNION ALL
  SELECT actor, call, if(row_number() OVER one_call = 1, weight, 0), time, span, task, whose, whose_tenant
  FROM known WHERE operation <> $3 OR kind <> 0
  WINDOW one_call AS (PARTITION BY actor, time, party_call, hash(operation, outcome) ORDER BY continued, kind, task, state)
  QUALIFY call = first(call) OVER one_call
)
SELECT ` + grouped + `, '', '',` + firstTask + `, '', whose, whose_tenant, count(DISTINCT hash(task))
FROM counted GROUP BY actor, call, whose, whose_tenant`

// Touches groups the calls on tasks that are not the caller's own, by actor, call and owner. A call that reached
// several owners of one tenant counts in one of their groups. A miss on an id that nobody owns is left out.
func (t *Tasks) Touches(ctx context.Context) ([]model.Touch, error) {
	return t.list(ctx, touches, model.GetTask)
}

// Asker is a group of calls that were answered not-found. Groups of one caller share its number.
type Asker struct{ Actor, Call, Caller int32 }

// A scanner makes millions of calls, more than a sliding window can hold. Any period is the end of one fixed slot and
// the start of the next, so it is enough to slide over each slot's first and last few ids.
const sweeps = `
WITH miss AS NOT MATERIALIZED (
  SELECT actor, call, asker, weight, time, span, e.task, time // $3 AS slot
  FROM event e JOIN asked USING (actor, call)` + withOwner + `
  WHERE a2a = 1 AND e.task IS NOT NULL AND time BETWEEN $1 AND $2 AND NOT (o.task IS NOT NULL AND
    if(o.principal <> '' AND c.principal <> '', o.principal = c.principal AND (c.tenant = '' OR lower(o.tenant) IN ('', lower(c.tenant))),
       o.tenant <> '' AND lower(o.tenant) = lower(c.tenant)))
), seen AS (SELECT asker, slot, hash(task) AS id, min(time) AS earliest, max(time) AS latest FROM miss GROUP BY ALL
), edge AS (
  SELECT asker, slot, count(*) AS in_slot, unnest(min({moment: earliest, id: id}, $4) || max({moment: latest, id: id}, $4), recursive := true)
  FROM seen GROUP BY asker, slot
), slid AS (
  SELECT *, count(DISTINCT id) OVER (PARTITION BY asker ORDER BY moment RANGE BETWEEN $3 PRECEDING AND CURRENT ROW) AS ids FROM edge
), burst AS (
  SELECT asker, slot, min(moment) AS since, max(moment) AS until, max(greatest(peak, in_slot)) AS most FROM (
    SELECT *, max(ids) OVER (PARTITION BY asker ORDER BY moment RANGE BETWEEN CURRENT ROW AND $3 FOLLOWING) AS peak FROM slid QUALIFY peak >= $4
  ) GROUP BY asker, slot
)
SELECT ` + grouped + `, '', '',` + firstTask + `, '', '', '', max(most)
FROM miss JOIN burst USING (asker, slot) WHERE time BETWEEN since AND until GROUP BY actor, call`

// Sweeps returns those of the askers' calls that fall in a period in which their caller asked for at least so many
// ids that are not its own. Some such period held at least a group's Tasks.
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
WITH attempt AS MATERIALIZED (
  SELECT task, actor, call, weight, time, span, key FROM event
  WHERE a2a = 1 AND call IN (SELECT call FROM act WHERE operation = $3 AND outcome = 'ok') AND kind = 0 AND time <= $2
), cancel AS MATERIALIZED (
  SELECT agent, task, actor, call, weight, time, span, state FROM attempt JOIN act USING (call) JOIN caller USING (actor)
  WHERE task IS NOT NULL QUALIFY row_number() OVER (PARTITION BY agent, task ORDER BY time, key) = 1
), history AS MATERIALIZED (
  SELECT task, actor, call, time FROM event SEMI JOIN cancel USING (task) WHERE a2a = 1 AND kind IN (0, 20)
), earlier AS (
  SELECT k.agent, k.task, min(a.state) FILTER (a.state IN ($6, $7, $8)) AS ended,
         bool_or(a.state IN ($6, $7, $8) AND operation = $4) AS proven, bool_or(a.state = $5 AND operation = $4) AS repeated
  FROM history e JOIN act a USING (call) JOIN caller c USING (actor) JOIN cancel k ON k.agent = c.agent AND k.task = e.task
  WHERE e.time < k.time AND a.state NOT IN ('', 'unknown') AND outcome = 'ok' GROUP BY k.agent, k.task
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
  SELECT actor, call, weight, time, span, task, detail FROM event JOIN act USING (call)
  WHERE a2a = 1 AND kind = 0 AND time BETWEEN $1 AND $2 AND outcome IN ('ok', 'unknown') AND operation NOT IN ($4, $5, $6)
    AND (operation = $3 AND NOT continued OR contains(detail, '"push_url":'))
), owned AS (SELECT e.*, json_extract_string(detail, '$.push_url') AS url,` + whose + `FROM setting e` + withOwner + `)
SELECT ` + grouped + `, '', '',` + firstTask + `, json_object('push_url', url)::VARCHAR, whose, whose_tenant, count(DISTINCT task)
FROM owned GROUP BY actor, call, url, whose, whose_tenant, task IS NULL`

// Callbacks groups the calls that set a callback and were not refused, by actor, call, address and the task's owner.
// One that only read or deleted a callback is left out, even if its event shows the address.
func (t *Tasks) Callbacks(ctx context.Context) ([]model.Touch, error) {
	return t.list(ctx, callbacks, model.CreatePushConfig, model.GetPushConfig, model.ListPushConfigs, model.DeletePushConfig)
}

// ArtifactLoggers returns the agents whose events in the window show any artifact, and whether one held a secret.
func (t *Tasks) ArtifactLoggers(ctx context.Context) (map[string]bool, error) {
	var (
		agents  = map[string]bool{}
		agent   string
		secrets bool
	)
	err := t.events.store.each(ctx, `SELECT provider, bool_or(secrets) FROM caller JOIN (
		SELECT actor, bool_or(contains(detail, '"secrets":[')) AS secrets FROM event
		WHERE a2a = 1 AND time BETWEEN ? AND ? AND contains(detail, '"artifacts":[') GROUP BY actor) USING (actor) GROUP BY provider`,
		[]any{t.events.from, t.events.to}, []any{&agent, &secrets}, func() error {
			agents[agent] = secrets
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
  SELECT e.rowid AS line, actor, call, weight, time, span, task, max_bytes, types, unnest(from_json(detail,
    '{"artifacts": [{"media_type": "VARCHAR", "bytes": "BIGINT", "secrets": ["VARCHAR"], "withheld": "BOOLEAN"}]}').artifacts) AS a
  FROM event e JOIN caller USING (actor) JOIN artifact_limit USING (provider)
  WHERE a2a = 1 AND kind = 0 AND time BETWEEN $1 AND $2 AND contains(detail, '"artifacts":[') AND (max_bytes > 0 OR types <> '' OR contains(detail, '"secrets":['))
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
SELECT ` + grouped + `, '', '',` + firstTask + `, '', '', '', count(DISTINCT coalesce(task, '')), kinds, wrong, max(largest), no_size, no_type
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
