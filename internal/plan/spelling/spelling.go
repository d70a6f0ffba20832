// Package spelling finds the name that a user most likely meant.
package spelling

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the word that a misspelt one most likely stands for, or "".
func Nearest(word string, among []string) (nearest string) {
	plain := strings.NewReplacer("_", "", "-", "")
	word = plain.Replace(strings.ToLower(word))
	least := min((len(word)+2)/3, 3) + 1
	for _, other := range among {
		if len(word) > 2*len(other) {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, plain.Replace(strings.ToLower(other))); distance < least {
			nearest, least = other, distance
		}
	}
	return nearest
}

// Suggest ends a sentence about a word that is not among the valid ones, which are named by what.
func Suggest(word, what string, among []string) string {
	if nearest := Nearest(word, among); nearest != "" {
		return fmt.Sprintf("did you mean %s?", nearest)
	}
	return what + " are " + strings.Join(among, ", ")
}
