package model

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Clause is one condition of a constraint.
type Clause struct {
	// Text is the clause as written.
	Text string
	// Field is empty if the wording is not understood; Problem then says why.
	Field   string
	Problem string

	operator string
	values   []string
	pattern  *regexp.Regexp
}

var (
	// A quoted value is matched first, so that separators inside it do not count.
	quoted        = `"[^"]*"|'[^']*'|` + "`[^`]*`"
	clauseBreak   = regexp.MustCompile(`(?i)(?:^|[\s,])(?:` + quoted + `)|(;|\s+and\s+|\n)`)
	clauseWording = regexp.MustCompile(`(?is)^([\w.\-]+)\s+(is\s+not|is\s+in|is|starts\s+with|ends\s+with|in|matches)\s+(.+)$`)
	oneValue      = regexp.MustCompile(`^(?:` + quoted + `|\S+)$`)
	listValue     = regexp.MustCompile(`\s*(?:` + quoted + `)|[^,]+`)
)

// ParseConstraint splits a constraint into its clauses. It never fails: wording that it does not
// understand becomes a clause that cannot be checked.
func ParseConstraint(text string) []Clause {
	var clauses []Clause
	start, afterAnd := 0, false
	for _, m := range append(clauseBreak.FindAllStringSubmatchIndex(text, -1), []int{0, 0, len(text), len(text)}) {
		if m[2] < 0 {
			continue
		}
		part := strings.TrimSpace(text[start:m[2]])
		switch last := len(clauses) - 1; {
		case part == "":
		case afterAnd && last >= 0 && clauses[last].operator == "in" && oneValue.MatchString(part):
			// "in a, b and c" is one list.
			clauses[last].Text += " and " + part
			clauses[last].values = append(clauses[last].values, unquote(part))
		default:
			clauses = append(clauses, parseClause(part))
		}
		start, afterAnd = m[3], m[3]-m[2] > 1
	}
	return clauses
}

func parseClause(text string) Clause {
	notUnderstood := Clause{Text: text, Problem: "write FIELD is, is not, starts with, ends with, in or matches VALUE, with a value that holds spaces in quotes"}
	m := clauseWording.FindStringSubmatch(text)
	if m == nil {
		return notUnderstood
	}
	c := Clause{Text: text, Field: m[1], operator: strings.Join(strings.Fields(strings.ToLower(m[2])), " "), values: m[3:]}
	switch c.operator {
	case "matches":
		var err error
		if c.pattern, err = regexp.Compile(unquote(m[3])); err != nil {
			return Clause{Text: text, Problem: fmt.Sprint(err)}
		}
		return c
	case "in", "is in":
		c.operator, c.values = "in", listValue.FindAllString(strings.Trim(m[3], "[]"), -1)
	}
	for i, value := range c.values {
		if value = strings.TrimSpace(value); !oneValue.MatchString(value) {
			return notUnderstood
		}
		c.values[i] = unquote(value)
	}
	return c
}

func unquote(value string) string {
	if n := len(value); n >= 2 && value[0] == value[n-1] && strings.IndexByte("\"'`", value[0]) >= 0 {
		return value[1 : n-1]
	}
	return value
}

// Allows reports whether a field's value meets the clause.
func (c *Clause) Allows(value string) bool {
	switch c.operator {
	case "is not":
		return value != c.values[0]
	case "starts with":
		return strings.HasPrefix(value, c.values[0])
	case "ends with":
		return strings.HasSuffix(value, c.values[0])
	case "matches":
		return c.pattern.MatchString(value)
	}
	return slices.Contains(c.values, value)
}

// Implies reports whether every value that c allows is also allowed by other.
func (c *Clause) Implies(other *Clause) bool {
	switch {
	case c.Field == "" || other.Field == "":
		return strings.EqualFold(strings.Join(strings.Fields(c.Text), " "), strings.Join(strings.Fields(other.Text), " "))
	case c.Field != other.Field:
		return false
	case c.operator == "is" || c.operator == "in":
		return !slices.ContainsFunc(c.values, func(value string) bool { return !other.Allows(value) })
	case other.operator == "is not":
		return !c.Allows(other.values[0])
	case c.operator == "matches" || c.operator != other.operator:
		return c.operator == other.operator && c.pattern.String() == other.pattern.String()
	}
	return other.Allows(c.values[0])
}

// usualFields are kept from every request, so that a constraint written later can be checked at once.
var usualFields = []string{"base", "branch", "environment", "head", "ref"}

// RequestFields lists, sorted, the request fields worth keeping for the given registers.
func RequestFields(registers []Register) []string {
	fields := slices.Clone(usualFields)
	for _, r := range registers {
		for _, call := range r.Calls {
			for _, clause := range ParseConstraint(call.Constraint) {
				if clause.Field != "" {
					fields = append(fields, clause.Field)
				}
			}
		}
	}
	return Set(fields)
}

// Set sorts a list in place and drops its repeats. It keeps the difference between nil and empty.
func Set(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}
