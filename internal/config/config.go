// Package config reads scopedrift.yaml.
package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scopedrift/scopedrift/internal/model"
	"github.com/scopedrift/scopedrift/internal/secrets"
	"github.com/scopedrift/scopedrift/internal/yamldoc"
)

// FileNames are the names that the configuration may have, at the top of a workspace.
var FileNames = []string{"scopedrift.yaml", "scopedrift.yml"}

// Config is a workspace's settings. Every one has a default.
type Config struct {
	model.Thresholds `yaml:",inline"`
	Review           `yaml:",inline"`
	Service          `yaml:",inline"`
	Sources          []Source  `yaml:"sources" doc:"Logs, inventories and registers outside the workspace."`
	Mappings         []Mapping `yaml:"mappings" doc:"How to read JSON access logs that have no reader of their own."`
	Collect          Collect   `yaml:"collect" doc:"What collect fetches from providers' APIs."`

	// File is the name that it was read from, and SHA256 its hash. Both are empty for the defaults.
	File, SHA256 string `yaml:"-"`
}

// Default is the configuration of a workspace that has none.
func Default() *Config {
	return &Config{Thresholds: model.DefaultThresholds(), Review: defaultReview(), Service: defaultService()}
}

// Load reads a workspace's configuration.
func Load(dir string) (*Config, error) {
	for _, name := range FileNames {
		path := filepath.Join(dir, name)
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		text, err := io.ReadAll(io.LimitReader(file, yamldoc.MaxBytes+1))
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		return Parse(path, text)
	}
	return Default(), nil
}

// Parse reads a configuration's text. Its errors each name the path and a line.
func Parse(path string, raw []byte) (*Config, error) {
	if len(raw) > yamldoc.MaxBytes {
		return nil, fmt.Errorf("%s: the file is over the limit of %d MiB", path, yamldoc.MaxBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c := Default()
	c.File, c.SHA256 = filepath.Base(path), fmt.Sprintf("%x", sha256.Sum256(raw))
	var errs []error
	for i, doc := range yamldoc.Split(text) {
		faults := doc.Decode(c)
		if i > 0 && doc.Root != nil {
			faults = []yamldoc.Error{{Line: doc.Root.Line, Text: "the configuration is one YAML document: remove the --- above"}}
		}
		for _, fault := range faults {
			errs = append(errs, fmt.Errorf("%s:%d: %s", path, fault.Line, secrets.Redact(fault.Text)))
		}
	}
	return c, errors.Join(errs...)
}

// Validate implements yamldoc.Validator. It refuses thresholds under which a rule could never fire, or always would.
func (c *Config) Validate() error {
	t := c.Thresholds
	switch {
	case min(t.Window.Duration, t.MinObserved.Duration, t.StaleAfter.Duration, t.NeverUsedAfter.Duration) < model.Day:
		return errors.New("window, min_observed, stale_after and never_used_after must each be at least 1d (m means minutes)")
	case t.MaxLogAge.Duration <= 0:
		return errors.New("max_log_age must be more than zero")
	case t.Retain.Duration < t.Window.Duration:
		return fmt.Errorf("retain (%v) is shorter than window (%v), so calls would be pruned before they are judged: raise retain or lower window", t.Retain, t.Window)
	}
	return c.validate()
}
