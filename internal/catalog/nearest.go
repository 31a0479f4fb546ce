package catalog

import (
	"slices"
	"strings"

	"github.com/glovebox/glovebox/internal/rank"
)

const (
	// mostSuggestions is as many guesses as help.
	mostSuggestions = 3
	// longestCompared bounds the quadratic work of comparing names. MCP allows 128 characters.
	longestCompared = 128
	// leastLikeness is about one slip in three letters.
	leastLikeness = 0.6
)

// nearest returns the few names that spelling is most likely a slip for, best first.
func nearest(spelling string, names []string) []string {
	if len(spelling) > longestCompared {
		return nil
	}
	stems := func(name string) []string { return rank.Terms(strings.Join(rank.Words(name), " ")) }
	folded, words := fold(spelling), stems(spelling)
	return likeliest(names, func(name string) float64 {
		return max(letterLikeness(folded, fold(name)), wordLikeness(words, stems(name)))
	})
}

// nearestWords is nearest for single words in lower case, of which there may be many.
func nearestWords(word string, known []string) []string {
	if len(word) > longestCompared || len(rank.Terms(word)) == 0 {
		return nil
	}
	near := likeliest(known, func(other string) float64 { return letterLikeness(word, other) })
	return slices.DeleteFunc(near, func(other string) bool { return len(rank.Terms(other)) == 0 })
}

func likeliest(names []string, likeness func(string) float64) []string {
	scores := make([]float64, len(names))
	for i, name := range names {
		if len(name) <= longestCompared {
			scores[i] = likeness(name)
		}
	}
	var best []string
	for _, hit := range rank.Top(scores, mostSuggestions, func(i int) bool { return scores[i] >= leastLikeness }) {
		best = append(best, names[hit.Doc])
	}
	return best
}

// wordLikeness finds issues_list for list_issues, and list_issues for issues.
func wordLikeness(a, b []string) float64 {
	shared := 0
	for _, word := range a {
		if slices.Contains(b, word) {
			shared++
		}
	}
	if shared == 0 {
		return 0
	}
	// The same words in another order are still less alike than one wrong letter.
	return 0.9 * min(1, 2*float64(shared)/float64(len(a)+len(b)))
}

// letterLikeness runs from 0 to 1, by how many letters must be added, dropped, changed or swapped.
func letterLikeness(first, second string) float64 {
	a, b := []rune(first), []rune(second)
	if len(a) == 0 || len(b) == 0 {
		return 0
	}
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	likeness := 1 - float64(last[len(b)])/float64(max(len(a), len(b)))
	if min(len(a), len(b)) >= 3 && (strings.HasPrefix(first, second) || strings.HasPrefix(second, first)) {
		return max(likeness, leastLikeness)
	}
	return likeness
}
