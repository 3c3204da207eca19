package model

import "time"

// Use is a group of stored events with one actor and one call.
type Use struct {
	Actor           *Actor
	Call            *Call
	ActorID, CallID int32
	Count           int64
	First, Last     time.Time
	// Concrete: the group was split further, by those of the fields below that were asked for. The others
	// are empty, whatever the events hold.
	Concrete            bool
	Args, Session, Task string
	Detail              *Detail
}

// FirstKey finds the group's first event.
func (u *Use) FirstKey() EventKey { return EventKey{u.ActorID, u.CallID, u.First.UnixMicro()} }

// LastKey finds the group's last event.
func (u *Use) LastKey() EventKey { return EventKey{u.ActorID, u.CallID, u.Last.UnixMicro()} }

// Touch is a group of calls on A2A tasks that are not the caller's own.
type Touch struct {
	Use
	// OwnerPrincipal and OwnerTenant are both empty for tasks of unknown owner.
	OwnerPrincipal, OwnerTenant string
	// Tasks counts the distinct tasks, of which Use.Task is one.
	Tasks int64
}

// LogDay is a day on which a log holds events.
type LogDay struct {
	Provider, Org string
	Log           Log
	First, Last   time.Time
}

// StoredPage is an inventory page without its rows.
type StoredPage struct {
	ID           int32
	Path         string
	Listing      Listing
	Taken        Taken
	Completeness Completeness
	Rows         int
}

// StoredToken is a row that is the same, but for its last use, on each of some pages.
type StoredToken struct {
	// Token.LastUsed is the latest that those pages show.
	Token Token
	Pages []int32
	// Record is the row's number on the page with the highest id.
	Record int64
}
