package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif" // Its source holds OASIS's schema.
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/scopedrift/scopedrift/internal/config"
	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/yamldoc"
)

const repository = "../.."

func checked[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	for path, want := range map[string]string{
		"docs/rules.md":         output(t, 0, "rules", "--format", "markdown"),
		"schemas/register.json": string(checked(yamldoc.Schema[model.Register]("scopedrift endpoint register"))),
		"schemas/policy.json":   string(checked(yamldoc.Schema[model.Policy]("scopedrift agent policy"))),
		"schemas/config.json":   string(checked(yamldoc.Schema[config.Config]("scopedrift.yaml"))),
	} {
		path = filepath.Join(repository, path)
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is out of date: run make generate", path)
		}
	}
}

func validate(schema, document string) error {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", checked(jsonschema.UnmarshalJSON(strings.NewReader(schema)))); err != nil {
		return err
	}
	return checked(compiler.Compile("schema.json")).Validate(checked(jsonschema.UnmarshalJSON(strings.NewReader(document))))
}

// validateYAML holds a YAML document against one of the project's schemas.
func validateYAML(schema, text string) error {
	var document any
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return err
	}
	return validate(string(checked(os.ReadFile(filepath.Join(repository, "schemas", schema+".json")))), string(checked(json.Marshal(document))))
}

func TestSchemaAcceptsWhatLoadsAndCatchesTypos(t *testing.T) {
	example := string(checked(starter.ReadFile("starter/registers/example.yaml")))
	if err := validateYAML("register", example); err != nil {
		t.Error(err)
	}
	if validateYAML("register", strings.Replace(example, "forbidden_calls", "forbidden_call", 1)) == nil || validateYAML("config", "windw: 3d") == nil {
		t.Error("a misspelt key passes")
	}
}

func TestSARIFIsValidAndPointsAtTheRegister(t *testing.T) {
	source := checked(exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif").Output())
	literal := string(checked(os.ReadFile(filepath.Join(strings.TrimSpace(string(source)), "schema.go"))))
	schema := literal[strings.Index(literal, "`")+1 : strings.LastIndex(literal, "`")]

	dir := filepath.Join(t.TempDir(), "demo")
	output(t, 0, "demo", dir)
	t.Chdir(dir)
	if err := os.WriteFile("registers/a broken one.yaml", []byte("task: t\ncalls: []\nownr: x\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{"run", "check"} {
		sarif := output(t, 3, command, "--format", "sarif")
		if err := validate(schema, sarif); err != nil {
			t.Errorf("%s: %v", command, err)
		}
		if !strings.Contains(strings.Join(strings.Fields(sarif), " "), `"uri": "registers/a%20broken%20one.yaml" }, "region": { "startLine": 3 }`) {
			t.Errorf("%s does not point at the broken line", command)
		}
	}
	if validate(schema, `{"version":"2.1.0","runs":[{}]}`) == nil {
		t.Error("the schema accepts anything")
	}
}
