package analyze

import "github.com/scopedrift/scopedrift/internal/model"

// Everyone is the Focus that stands for every credential.
const Everyone = "*"

// Draft reads a register that is not in the workspace, so that history can be replayed against it.
func (a *Access) Draft(r *model.Register, provider model.Provider) *Plan {
	return (&Task{Register: r, access: a}).PlanFor(provider)
}

// Lifecycle lists the events that are not calls, at any age and in order.
func (a *Access) Lifecycle() []*Use { return a.lifecycle }
