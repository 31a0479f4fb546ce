package catalog

import (
	"slices"
	"strings"

	"github.com/glovebox/glovebox/internal/rank"
	"github.com/glovebox/glovebox/internal/run"
)

// longestDoc bounds a description in the declarations, where an editor shows it.
const longestDoc = 1000

// Declarations returns tools.d.ts for TypeScript, and tools.pyi for Python.
func (c *Catalog) Declarations(language run.Language) string {
	if language == run.TypeScript {
		return c.typescriptDeclarations()
	}
	return c.pythonDeclarations()
}

// first reports whether the name at this position is not a repeat of an earlier one.
func (s *spellings) first(at int) bool { return s.exact[s.list[at]] == at }

// dotted returns the usual spellings of a name that may follow a dot, and that mean it alone.
func (s *spellings) dotted(name string, language run.Language) []string {
	words := rank.Words(name)
	snake := strings.Join(words, "_")
	for i := 1; i < len(words); i++ {
		words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
	}
	var found []string
	for _, spelling := range []string{name, snake, strings.Join(words, "")} {
		if spelling = attribute(spelling, language); spelling != "" && s.means(spelling, name) && !slices.Contains(found, spelling) {
			found = append(found, spelling)
		}
	}
	return found
}
