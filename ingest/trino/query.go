package trino

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// identifier and literal are the only ways in which a name or a value enters a query. Trino has no backslash
// escapes in either.
func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func literals(texts ...string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = literal(text)
	}
	return strings.Join(quoted, ", ")
}

func (t *Table) dayColumn() string { return "CAST(" + identifier(t.settings.Day) + " AS varchar)" }

// lines selects the day and text of the rows that meet a condition.
func (t *Table) lines(condition string) string {
	parts := strings.Split(t.settings.Table, ".")
	for i := range parts {
		parts[i] = identifier(parts[i])
	}
	column := identifier(t.settings.Column)
	return fmt.Sprintf("SELECT %s AS day, %s AS line FROM %s WHERE (%s) AND trim(%[2]s) <> ''", t.dayColumn(), column, strings.Join(parts, "."), condition)
}

func (t *Table) daysQuery(skip model.PathRanges) string {
	outside := []string{"true"}
	for _, r := range skip {
		outside = append(outside, fmt.Sprintf("(%s < %s OR %[1]s > %[3]s)", t.dayColumn(), literal(t.day(r.First)), literal(t.day(r.Last))))
	}
	return fmt.Sprintf("SELECT day, sum(length(line)), from_big_endian_64(xxhash64(checksum(line) || to_utf8(%s))), count(*) OVER () FROM (%s) GROUP BY day",
		literal(t.settings.Format), t.lines(strings.Join(outside, " AND ")+" OR "+t.dayColumn()+" IS NULL"))
}

// dayTemplate returns each record that cannot be grouped, and of each group the first record, standing for all but
// the last, and the last by itself. So a finding can cite both, and the latest call is never inside a group.
//
// Records with the same text count once if they have an id. Those that share an id and a time but not their text
// come back singly, for the store to compare. A group lies within one UTC day and on one side of each end of the window.
const dayTemplate = `WITH
records AS (SELECT raw, count(*) AS copies FROM ({lines}) CROSS JOIN UNNEST({records}) AS unnested (raw) GROUP BY raw),
parsed AS (SELECT raw, copies, try(CAST(json_parse(raw) AS map(varchar, json))) AS rec FROM records),
fields AS (SELECT raw, copies, rec, {id} AS id, {time} AS moment, {path} AS path FROM parsed),
keyed AS (
  SELECT raw, copies, id, moment, sha256(to_utf8(raw)) AS own,
    IF(moment IS NOT NULL AND {groupable}, sha256(to_utf8(json_format(CAST(ARRAY[
      json_format(CAST(map_filter(rec, (name, value) -> NOT ({varies})) AS json)), {kept}] AS json))))) AS alike
  FROM fields),
sorted AS (
  SELECT raw, copies, id, moment, own, IF(id = '', copies, 1) AS events,
    IF(count(*) OVER (PARTITION BY id, moment, IF(id = '', own)) > 1, own, coalesce(alike, own)) AS alike,
    moment / 86400000000 AS utc_day, IF(moment < {from}, 0, IF(moment <= {to}, 1, 2)) AS side
  FROM keyed),
placed AS (
  SELECT raw, copies, moment, own, row_number() OVER members AS place, count(*) OVER whole AS size,
    count(*) OVER whole <= 2 OR coalesce(bool_or({split}) OVER whole, false) AS singly,
    sum(events) OVER whole - last_value(events) OVER whole AS weight,
    sum(copies) OVER whole - last_value(copies) OVER whole AS received,
    last_value(moment) OVER whole AS latest
  FROM sorted
  WINDOW members AS (PARTITION BY alike, utc_day, side ORDER BY moment, own),
    whole AS (members ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING))
SELECT raw, IF(stands, 1, copies), IF(stands, weight, 1), IF(stands, received - weight, 0), IF(stands, latest, 0), count(*) OVER ()
FROM (SELECT *, NOT singly AND place = 1 AS stands FROM placed WHERE singly OR place IN (1, size))
ORDER BY moment, own`

func (t *Table) dayQuery(day string, d detail) string {
	condition := t.dayColumn() + " = " + literal(day)
	if day == noDay {
		condition = t.dayColumn() + " IS NULL"
	}
	split := strconv.FormatBool(d.all)
	if !d.all && len(d.marks) > 0 {
		marks := make([]string, len(d.marks))
		for i, mark := range d.marks {
			marks[i] = strconv.FormatInt(mark, 10)
		}
		split = "bitwise_xor(moment, crc32(to_utf8(id))) IN (" + strings.Join(marks, ", ") + ")"
	}
	l := logs[t.settings.Format]
	// A replacer makes one pass, so nothing in a name is taken for a placeholder.
	return strings.NewReplacer(
		"{lines}", t.lines(condition), "{records}", l.records, "{id}", field(l.id), "{time}", l.time, "{path}", l.path,
		"{groupable}", l.groupable, "{varies}", l.varies, "{kept}", strings.Join(l.kept(t.options.Providers), ", "),
		"{from}", strconv.FormatInt(t.options.From.UnixMicro(), 10), "{to}", strconv.FormatInt(t.options.AsOf.UnixMicro(), 10), "{split}", split,
	).Replace(dayTemplate)
}
