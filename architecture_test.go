// Package scopedrift_test holds the tests that are about the repository as a whole.
package scopedrift_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/scopedrift/scopedrift/"

// layers lists the packages from the bottom up; a name stands for those below it too. A package imports only from
// its own layer and lower ones.
var layers = [][]string{
	{"internal/model", "internal/route", "internal/secrets", "internal/yamldoc"},
	{"internal/store", "internal/config", "internal/gitbase", "a2aaudit"},
	{"ingest", "analyze", "rules", "internal/history", "reports"},
	{"internal/pipeline", "internal/suggest", "internal/probe", "internal/notify", "internal/a2atest", "fixtures"},
	{"internal/explain", "internal/scheduler"},
	{"cmd", "internal/bench", "internal/soak"},
}

func under(pkg, name string) bool { return pkg == name || strings.HasPrefix(pkg, name+"/") }

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return under(pkg, name) })
	})
}

func TestImportsRunOneWay(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", "{{if .GoFiles}}{{.ImportPath}} {{join .Imports \" \"}}{{end}}", "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	stages := layers[2]
	stageOf := func(pkg string) int {
		return slices.IndexFunc(stages, func(name string) bool { return under(pkg, name) })
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		pkg := strings.TrimPrefix(paths[0], module)
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, module)
			// Rules read the analysis, and the workbook's reader shares the decoding of records.
			allowed := under(pkg, "rules") && under(imported, "analyze") || under(pkg, "reports/workbook") && imported == "ingest/record"
			sideways := stageOf(pkg) >= 0 && stageOf(imported) >= 0 && stageOf(pkg) != stageOf(imported) && !allowed
			if ours && (layerOf(imported) > layerOf(pkg) || sideways) {
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
	}
}
