package route

import "strings"

// Fold replaces the id-like segments of a cleaned path with {id}, and returns their values as args.
func Fold(path string) (route, args string) {
	if !strings.ContainsAny(path, "0123456789") {
		return path, ""
	}
	var out, values []byte
	for segment := range strings.SplitSeq(path[1:], "/") {
		out = append(out, '/')
		// A custom verb follows its id after a colon: /tasks/7:cancel.
		id, _, _ := strings.Cut(segment, ":")
		if !idLike(id) {
			out = append(out, segment...)
			continue
		}
		out = append(append(out, "{id}"...), segment[len(id):]...)
		if len(values) > 0 {
			values = append(values, Separator...)
		}
		values = append(values, id...)
	}
	return string(out), string(values)
}

// idLike accepts numbers, UUIDs, hashes and prefixed ids such as inv_20417 or T-7, and not v1, s3 or oauth2.
func idLike(segment string) bool {
	digits := 0
	for i := range len(segment) {
		switch c := segment[i]; {
		case c >= '0' && c <= '9':
			digits++
		case c == '*' || c == '%' || c == '<':
			return false
		}
	}
	stem := strings.TrimRight(segment, "0123456789")
	numbered := stem != segment && (stem == "" || strings.HasSuffix(stem, "-") || strings.HasSuffix(stem, "_"))
	return numbered || digits >= 3 || digits > 0 && len(segment) >= 20
}

// Fill puts args back into a route. With no args the placeholders stay.
func Fill(route, args string) string {
	if args == "" {
		return route
	}
	var out strings.Builder
	for value := range strings.SplitSeq(args, Separator) {
		before, rest, ok := strings.Cut(route, "{")
		if !ok {
			break
		}
		out.WriteString(before)
		out.WriteString(value)
		_, route, _ = strings.Cut(rest, "}")
	}
	out.WriteString(route)
	return out.String()
}

// Show is a route as people read it.
func Show(route string) string { return strings.ReplaceAll(route, "...}", "}") }

// AsPattern is the register pattern that matches every path of a route.
func AsPattern(route string) string { return remainder.ReplaceAllString(route, "**") }
