package probe

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// value fills a placeholder.
type value struct {
	text string
	// literal: it was a number or a boolean in a reply, and is one again where it fills a whole JSON string.
	literal bool
	// saved: it comes from a reply, and so is never shown. awaited: that reply has not given it yet.
	saved, awaited bool
}

type values map[string]value

var (
	placeholder = regexp.MustCompile(`\{[\w.-]+\}`)
	pathGap     = regexp.MustCompile(`\{[^{}/]*\}|\*\*?`)
	jsonString  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	urlStart    = regexp.MustCompile(`^[^/?#]*://[^/?#]*`)
)

func errAwaited(name string) error {
	return withheld(fmt.Sprintf("no earlier reply gave the value {%s}", name))
}

// with adds a call's own values, which may be written in terms of the others.
func (v values) with(own map[string]string) values {
	all := maps.Clone(v)
	for name, text := range own {
		filled, err := v.text(text)
		saved := slices.ContainsFunc(placeholder.FindAllString(text, -1), func(gap string) bool { return v[gap[1:len(gap)-1]].saved })
		all[name] = value{text: filled, saved: saved, awaited: err != nil}
	}
	return all
}

// text fills the placeholders that name a value. Other braces are ordinary text.
func (v values) text(template string) (filled string, err error) {
	return placeholder.ReplaceAllStringFunc(template, func(gap string) string {
		name := gap[1 : len(gap)-1]
		found, ok := v[name]
		if found.awaited {
			err = errAwaited(name)
		}
		if !ok || found.awaited {
			return gap
		}
		return found.text
	}), err
}

// body fills the strings of a JSON document. No value can change its structure.
func (v values) body(template []byte) (filled []byte, err error) {
	return jsonString.ReplaceAllFunc(template, func(quoted []byte) []byte {
		name, whole := bytes.CutPrefix(quoted, []byte(`"{`))
		if found := v[strings.TrimSuffix(string(name), `}"`)]; whole && found.literal {
			return []byte(found.text)
		}
		return placeholder.ReplaceAllFunc(quoted, func(gap []byte) []byte {
			text, missing := v.text(string(gap))
			if missing != nil {
				err = missing
			}
			encoded, _ := json.Marshal(text) // A string always encodes.
			return encoded[1 : len(encoded)-1]
		})
	}), err
}

// segmentsBelow splits a register's path. Any host in it, and the target's base path, are dropped.
func segmentsBelow(path, base string) []string {
	path = urlStart.ReplaceAllString(path, "")
	if end := strings.IndexAny(path, "?#"); end >= 0 {
		path = path[:end]
	}
	if rest, ok := below(path, base); ok {
		path = rest
	}
	return strings.FieldsFunc(strings.ReplaceAll(path, "%2f", "%2F"), func(c rune) bool { return c == '/' })
}

// address is a register's path, moved to the disposable resource if it is about the one that this replaces.
type address struct {
	segments []string
	query    string
	// sample: the pattern stands for more calls than the one that is made.
	sample bool
}

func newAddress(pattern, base string, d *disposable) address {
	a := address{segments: segmentsBelow(pattern, base)}
	pattern, _, _ = strings.Cut(pattern, "#")
	_, a.query, _ = strings.Cut(pattern, "?")
	if d != nil {
		if rest, wider, ok := d.rest(a.segments); ok {
			a.segments, a.sample = append(segmentsBelow(d.root, ""), rest...), wider
		}
	}
	a.sample = a.sample || slices.ContainsFunc(a.segments, func(s string) bool { return strings.Contains(s, "*") || strings.HasSuffix(s, "...}") })
	return a
}

func (a address) pattern() string { return "/" + strings.Join(a.segments, "/") }

// fill returns the escaped path and query. To show, values from replies stay placeholders. With an error it
// is filled as far as it could be.
func (a address) fill(v values, show bool) (filled string, err error) {
	gaps := func(template string, escape func(string) string) string {
		return pathGap.ReplaceAllStringFunc(template, func(gap string) string {
			name, spans := strings.CutSuffix(strings.Trim(gap, "{}"), "...")
			switch found, ok := v[name]; {
			case !ok && gap == "**":
				return "" // The remainder may be empty.
			case found.saved && show:
			case found.awaited:
				err = errAwaited(name)
			case !ok && gap == "*":
				err = withheld("* stands for many calls: give a declared call values, or list one forbidden call in full")
			case found.text == "":
				err = withheld(fmt.Sprintf("%s has no value: give one in the call's values, or with --value %s=VALUE", gap, name))
			case spans || gap == "**":
				return strings.ReplaceAll(escape(found.text), "%2F", "/")
			default:
				return escape(found.text)
			}
			return gap
		})
	}
	var parts []string
	for _, segment := range a.segments {
		if part := gaps(segment, url.PathEscape); part != "" {
			parts = append(parts, part)
		}
	}
	if filled = "/" + strings.Join(parts, "/"); a.query != "" {
		filled += "?" + strings.ReplaceAll(gaps(strings.ReplaceAll(a.query, "*", "%2A"), url.QueryEscape), " ", "+")
	}
	return filled, err
}
