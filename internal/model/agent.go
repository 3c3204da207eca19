package model

// Policy is the access policy of one A2A agent.
type Policy struct {
	Agent         string                 `yaml:"agent,required" doc:"The provider name on the agent's events, or its card's name."`
	Boundary      string                 `yaml:"boundary" enum:"tenant,principal" doc:"What a task must not cross. The default is tenant."`
	Operators     []string               `yaml:"operators" doc:"Principals that may cross the boundary."`
	PrivateSkills []string               `yaml:"private_skills" doc:"Skills that the public card must not list."`
	Skills        map[string]SkillPolicy `yaml:"skills" doc:"Who may use each skill."`
	Push          PushPolicy             `yaml:"push" doc:"Where callbacks may go."`
	Artifacts     ArtifactPolicy         `yaml:"artifacts" doc:"What the agent may return."`

	File string `yaml:"-" json:"-"`
	Line int    `yaml:",line" json:"-"`
}

// ByPrincipal reports whether tasks are private to their creator even within a tenant.
func (p *Policy) ByPrincipal() bool { return p.Boundary == "principal" }

// SkillPolicy limits a skill to some callers.
type SkillPolicy struct {
	Scopes     []string `yaml:"scopes" doc:"The caller needs all of these."`
	Principals []string `yaml:"principals" doc:"The caller must be one of these."`
	Tenants    []string `yaml:"tenants" doc:"The caller must belong to one of these."`
}

// PushPolicy limits callbacks.
type PushPolicy struct {
	AllowHosts []string `yaml:"allow_hosts" doc:"Hosts that may receive callbacks. * is a wildcard."`
}

// ArtifactPolicy limits what an agent returns.
type ArtifactPolicy struct {
	MaxBytes   int64    `yaml:"max_bytes" doc:"The largest artifact allowed."`
	MediaTypes []string `yaml:"media_types" doc:"The media types allowed. * is a wildcard."`
}

// Card is what the rules need from an A2A agent card.
type Card struct {
	Name string
	File string
}
