package model

import "time"

// Decision is what a reviewer decided about a finding or a credential.
type Decision struct {
	ID       string    `json:"id"`
	Decision string    `json:"decision"`
	Reason   string    `json:"reason,omitempty"`
	Reviewer string    `json:"reviewer,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	Ticket   string    `json:"ticket,omitempty"`
}
