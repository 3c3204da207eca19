// Command tablegen writes the AWS provider's tables from files of github.com/iann0036/iam-dataset.
//
//	go run ./ingest/aws/tablegen METHODS.json ACTIONS.txt ingest/aws
//
// METHODS.json holds "methods" (an SDK method to its IAM actions) and "service_sdk_mappings" (an IAM prefix to
// its SDK services). ACTIONS.txt holds the actions of AWS's managed policies, one a line.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const credit = "# Made by tablegen from github.com/iann0036/iam-dataset (MIT licence, Copyright (c) 2021 Ian Mckay). Do not edit.\n"

type upstream struct {
	Methods  map[string][]string `json:"methods"`
	Prefixes map[string]string   `json:"sdk_service_mappings"`
	Services map[string][]string `json:"service_sdk_mappings"`
}

// tables are keyed in lower case.
type tables struct {
	spelling map[string]string
	called   map[string]bool
	renames  map[string][]string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tablegen:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 3 {
		return errors.New("usage: tablegen METHODS.json ACTIONS.txt OUTPUT_DIR")
	}
	methods, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	var source upstream
	if err := json.Unmarshal(methods, &source); err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	actions, err := os.ReadFile(args[1])
	if err != nil {
		return err
	}
	t := build(source, strings.Fields(string(actions)))
	return errors.Join(
		os.WriteFile(filepath.Join(args[2], "actions.tsv"), []byte(t.actionsText()), 0o600),
		os.WriteFile(filepath.Join(args[2], "operations.tsv"), []byte(t.operationsText()), 0o600))
}

func build(source upstream, actions []string) tables {
	t := tables{spelling: map[string]string{}, called: map[string]bool{}, renames: map[string][]string{}}
	for _, action := range actions {
		t.learn(action)
	}
	prefixes := map[string]string{}
	for _, prefix := range slices.Sorted(maps.Keys(source.Services)) {
		for _, sdk := range source.Services[prefix] {
			prefixes[sdk] = prefix
		}
	}
	for _, method := range slices.Sorted(maps.Keys(source.Methods)) {
		sdk, name, _ := strings.Cut(method, ".")
		prefix := cmp.Or(source.Prefixes[sdk], prefixes[sdk], strings.ToLower(sdk))
		operation, needed := strings.ToLower(prefix+":"+name), source.Methods[method]
		if i := slices.IndexFunc(needed, func(a string) bool { return strings.HasSuffix(strings.ToLower(a), ":"+strings.ToLower(name)) }); i >= 0 {
			t.called[t.learn(needed[i])] = true
			continue
		}
		// The actions list is newer than the method map, so an operation that is an action there needs no renaming.
		if t.spelling[operation] != "" {
			t.called[operation] = true
			continue
		}
		if t.renames[operation] != nil {
			continue
		}
		for _, action := range needed {
			if strings.HasPrefix(action, prefix+":") && !strings.ContainsAny(action, "* ") {
				key := t.learn(action)
				t.called[key] = true
				t.renames[operation] = append(t.renames[operation], t.spelling[key])
			}
		}
	}
	maps.DeleteFunc(t.renames, func(operation string, _ []string) bool { return t.spelling[operation] != "" })
	return t
}

// learn keeps the first spelling of an action, and returns its key.
func (t tables) learn(action string) string {
	key := strings.ToLower(action)
	prefix, name, _ := strings.Cut(action, ":")
	t.spelling[key] = cmp.Or(t.spelling[key], strings.ToLower(prefix)+":"+name)
	return key
}

func (t tables) actionsText() string {
	called, others, services := map[string][]string{}, map[string][]string{}, map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(t.spelling)) {
		service, name, _ := strings.Cut(t.spelling[key], ":")
		if services[service] = true; t.called[key] {
			called[service] = append(called[service], name)
		} else {
			others[service] = append(others[service], name)
		}
	}
	var text strings.Builder
	text.WriteString(credit + "# service, the actions that a known API operation takes, its other actions\n")
	for _, service := range slices.Sorted(maps.Keys(services)) {
		fmt.Fprintf(&text, "%s\t%s\t%s\n", service, strings.Join(called[service], " "), strings.Join(others[service], " "))
	}
	return text.String()
}

func (t tables) operationsText() string {
	var text strings.Builder
	text.WriteString(credit + "# an operation that is no action, the actions that it may take\n")
	for _, operation := range slices.Sorted(maps.Keys(t.renames)) {
		fmt.Fprintf(&text, "%s\t%s\n", operation, strings.Join(t.renames[operation], " "))
	}
	return text.String()
}
