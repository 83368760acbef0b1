package textfile

import (
	"fmt"
	"slices"
	"strings"
)

// Choose returns the index of the built-in name that word spells, in any letter
// case. Its error calls the word an unknown what, and suggests the nearest name.
func Choose(what, word string, names ...string) (int, error) {
	i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(word)) })
	if i < 0 {
		return 0, fmt.Errorf("unknown %s %.64q%s", what, word, suggest(word, names))
	}
	return i, nil
}

// suggest names the nearest of the names, and all of them unless it is close.
func suggest(word string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	const longest = 64 // bounds the quadratic work
	word = strings.ToLower(word[:min(len(word), longest)])
	away := func(name string) int { return distance(word, strings.ToLower(name)) }
	nearest := slices.MinFunc(names, func(a, b string) int { return away(a) - away(b) })
	if away(nearest) <= max(2, len(word)/3) {
		return fmt.Sprintf(": did you mean %q?", nearest)
	}
	return fmt.Sprintf(": the nearest is %q (have %s)", nearest, strings.Join(names, ", "))
}

// distance is the Levenshtein distance between a and b, in bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
