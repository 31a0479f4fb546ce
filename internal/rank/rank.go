// Package rank orders documents by their relevance to a query, with BM25.
package rank

type Field struct {
	Text   string
	Weight float64
}
type Hit struct {
	Doc   int
	Score float64
}
type Index struct{}

func New(docs [][]Field) *Index          { return &Index{} }
func (*Index) Search(query string) []Hit { return nil }
