package config

// Source is a place outside the workspace to read from.
type Source struct{}
