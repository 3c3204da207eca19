package neutral

import "github.com/scopedrift/scopedrift/internal/model"

type providers struct {
	known  []model.Provider
	byName map[string]model.Provider
}

// Beside returns the given providers, with a neutral one for every other name.
func Beside(known ...model.Provider) model.Providers {
	p := providers{known: known, byName: map[string]model.Provider{}}
	for _, provider := range known {
		p.byName[provider.Traits().Name] = provider
	}
	return p
}

func (p providers) Provider(name string) model.Provider {
	if provider, ok := p.byName[name]; ok {
		return provider
	}
	return Provider{Name: name}
}

func (p providers) Known() []model.Provider { return p.known }
