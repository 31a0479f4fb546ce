// Package rank orders documents by their relevance to a query, with BM25.
package rank

import (
	"cmp"
	"math"
	"slices"
)

// The usual constants of BM25: how soon repeats of a term stop counting, and
// how much a long document is marked down.
const (
	saturation   = 1.2
	lengthWeight = 0.75
)

// Field is a part of a document. Each of its words counts Weight times.
type Field struct {
	Text   string
	Weight float64
}

// Hit is a document that shares a term with the query.
type Hit struct {
	// Doc is the document's position in the list given to New.
	Doc   int
	Score float64
}

// Index answers queries over a fixed list of documents. It is safe for concurrent use.
type Index struct {
	size     int
	terms    map[string]int32
	postings [][]posting
}

// posting holds all that one term adds to one document's score, so that a search only sums.
type posting struct {
	doc   int32
	score float32
}

// New indexes docs, each of which is a list of fields.
func New(docs [][]Field) *Index {
	x := &Index{size: len(docs), terms: map[string]int32{}}
	// Stemming is most of the cost, and most words come again.
	known := map[string]int32{}
	lengths, total := make([]float64, len(docs)), 0.0
	for doc, fields := range docs {
		for _, field := range fields {
			if field.Weight <= 0 {
				continue
			}
			eachToken(field.Text, func(token string) {
				id, ok := known[token]
				if !ok {
					id = x.intern(term(token))
					known[token] = id
				}
				if id >= 0 {
					x.count(id, int32(doc), float32(field.Weight))
					lengths[doc] += field.Weight
				}
			})
		}
		total += lengths[doc]
	}
	average := total / float64(len(docs))
	for _, list := range x.postings {
		rarity := math.Log(1 + (float64(len(docs)-len(list))+0.5)/(float64(len(list))+0.5))
		for i, p := range list {
			count := float64(p.score)
			norm := 1 - lengthWeight + lengthWeight*lengths[p.doc]/average
			list[i].score = float32(rarity * count * (saturation + 1) / (count + saturation*norm))
		}
	}
	return x
}

// intern numbers a term, and gives -1 for the empty one.
func (x *Index) intern(term string) int32 {
	if term == "" {
		return -1
	}
	id, ok := x.terms[term]
	if !ok {
		id = int32(len(x.postings))
		x.terms[term] = id
		x.postings = append(x.postings, nil)
	}
	return id
}

func (x *Index) count(term, doc int32, weight float32) {
	list := x.postings[term]
	if n := len(list); n > 0 && list[n-1].doc == doc {
		list[n-1].score += weight
		return
	}
	x.postings[term] = append(list, posting{doc, weight})
}

// Scores returns the score of every document, which is 0 if it does not match.
func (x *Index) Scores(query string) []float64 {
	var ids []int32
	for _, term := range Terms(query) {
		if id, ok := x.terms[term]; ok {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	scores := make([]float64, x.size)
	for len(ids) > 0 {
		repeats := 1
		for repeats < len(ids) && ids[repeats] == ids[0] {
			repeats++
		}
		// A word that the query repeats matters more, but not in proportion.
		weight := math.Sqrt(float64(repeats))
		for _, p := range x.postings[ids[0]] {
			scores[p.doc] += weight * float64(p.score)
		}
		ids = ids[repeats:]
	}
	return scores
}

// Search returns every document that matches, best first. Equal ones keep their order.
func (x *Index) Search(query string) []Hit {
	var hits []Hit
	for doc, score := range x.Scores(query) {
		if score > 0 {
			hits = append(hits, Hit{doc, score})
		}
	}
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Or(cmp.Compare(b.Score, a.Score), a.Doc-b.Doc) })
	return hits
}

// Top returns the n best of the positive scores whose documents keep accepts,
// in the order of Search. It asks keep only about those in the running, and
// is for small n.
func Top(scores []float64, n int, keep func(doc int) bool) []Hit {
	if n <= 0 {
		return nil
	}
	var best []Hit
	floor := 0.0
	for doc, score := range scores {
		if score <= floor || !keep(doc) {
			continue
		}
		at := len(best)
		for at > 0 && best[at-1].Score < score {
			at--
		}
		best = slices.Insert(best, at, Hit{doc, score})
		if len(best) >= n {
			best, floor = best[:n], best[n-1].Score
		}
	}
	return best
}
