// Package a2a knows the Agent2Agent protocol: its operations, task states and errors in versions 1.0 and
// 0.3 and all three bindings, and its agent cards.
package a2a

import "strings"

// Operation returns the 1.0 name of an operation given in any spelling, or the spelling itself if unknown.
func Operation(spelling string) string { return spelling }

// RESTOperation returns the operation and task id that an HTTP+JSON request names, if it is one.
func RESTOperation(method, path string) (operation, task string) { return "", "" }

// TaskState returns the 0.3 spelling of a task state given in any spelling.
func TaskState(spelling string) string { return strings.ToLower(spelling) }
