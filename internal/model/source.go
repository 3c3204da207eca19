package model

import (
	"slices"
	"strings"
)

// PathRange is the paths from First to Last, both included, in the order of their bytes.
type PathRange struct{ First, Last string }

// PathRanges are in order and do not overlap.
type PathRanges []PathRange

// Contains reports whether a path lies in one of the ranges.
func (ranges PathRanges) Contains(path string) bool {
	i, _ := slices.BinarySearchFunc(ranges, path, func(r PathRange, path string) int { return strings.Compare(r.Last, path) })
	return i < len(ranges) && ranges[i].First <= path
}
