package ingest

import (
	"bytes"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/scopedrift/scopedrift/ingest/register"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/yamldoc"
)

var documentKey = regexp.MustCompile(`(?mi)^[ \t-]*["']?(task|calls|forbidden_calls|agent)["']?[ \t]*:`)

// IsYAML reports whether a file is named as YAML, which is a hint and never decides what it is.
func IsYAML(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == ".yaml" || extension == ".yml"
}

func mentionsDocument(head []byte) bool { return documentKey.Match(head) }

// readDocuments reads a YAML file of registers and agent policies. Each document is one record.
func readDocuments(source io.Reader, out *Output) error {
	text, err := io.ReadAll(io.LimitReader(source, yamldoc.MaxBytes+1))
	if err != nil {
		return err
	}
	if len(text) > yamldoc.MaxBytes {
		return fmt.Errorf("the YAML file is over the limit of %d MiB: split it", yamldoc.MaxBytes>>20)
	}
	in := &out.input
	file := register.Parse(in.Path, text)
	loaded := len(file.Registers) + len(file.Policies)
	switch {
	case (isProse(in.Path) || !IsYAML(in.Path) && bytes.Contains(text, []byte("\n```"))) && (loaded == 0 || file.Rejected > 0):
		return skip("a document, not an input")
	case loaded+file.Rejected == 0:
		return skip("YAML that is not a register or an agent policy")
	}
	if in.Class, in.Format = model.ClassDocument, FormatRegister; len(file.Registers)+len(file.Broken) == 0 {
		in.Format = FormatPolicy
	}
	in.Loaded, in.Ignored, in.Rejected = int64(loaded), int64(file.Ignored), int64(file.Rejected)
	in.Records = in.Loaded + in.Ignored + in.Rejected
	for _, fault := range file.Errors {
		out.line = int64(fault.Line)
		out.problem(fault.Text)
	}
	out.contents.Add(file.Documents)
	return nil
}
