package reports

import (
	"fmt"
	"strings"

	"github.com/scopedrift/scopedrift/internal/model"
)

// Plain makes text safe to show on one line. Whoever makes a call chooses its path and fields, and could otherwise
// move a terminal's cursor, forge a line, or reorder what is shown.
func Plain(text string) string {
	if !strings.ContainsFunc(text, model.Unsafe) {
		return strings.ToValidUTF8(text, "\uFFFD")
	}
	var out strings.Builder
	for _, r := range text {
		if model.Unsafe(r) {
			quoted := fmt.Sprintf("%+q", r)
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// markdownEscaper also breaks mentions, references and bare links, which a backslash does not stop.
var markdownEscaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "@", "@&#8203;", "#", "#&#8203;", "://", ":&#8203;//", "www.", "www&#8203;.",
)

// markdown makes text inert inside a line of Markdown.
func markdown(text string) string { return markdownEscaper.Replace(Plain(text)) }
