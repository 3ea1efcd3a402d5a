// Package suggest finds the word that a typo was meant to be.
package suggest

import "strings"

// Closest returns the candidate nearest to word, or "" if none is near.
func Closest(word string, candidates []string) string {
	best, limit := "", min(len(word)/2, 2)+1
	for _, candidate := range candidates {
		if d := distance(strings.ToLower(word), strings.ToLower(candidate)); d < limit {
			best, limit = candidate, d
		}
	}
	return best
}

// distance counts the insertions, deletions, substitutions and swaps from a to b.
func distance(a, b string) int {
	var older, previous, row []int
	for i := range len(a) + 1 {
		older, previous, row = previous, row, make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = previous[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(older[j-2], previous[j], row[j-1])
			default:
				row[j] = 1 + min(previous[j-1], previous[j], row[j-1])
			}
		}
	}
	return row[len(b)]
}
