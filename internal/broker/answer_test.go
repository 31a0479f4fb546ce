package broker

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/glovebox/glovebox/internal/store"
)

func FuzzAnswerIsAlwaysJSON(f *testing.F) {
	for _, seed := range []string{
		`{}`, `null`, `{"content":7}`, `{"content":[null,{"type":"text"}]}`, `{"content":[{"type":"text","text":"\ufeff[1]"}]}`,
		`{"content":[{"type":"text","text":"[\"\ud800\"]"}]}`, `{"isError":true,"structuredContent":[]}`, `{"content":{"type":"image"}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, result []byte) {
		if !json.Valid(result) {
			return
		}
		answer, failed := answerOf(&store.Call{Result: result}, false)
		if failed != (answer.Failure != nil) || !failed && !json.Valid(answer.Value) {
			t.Errorf("%s gave %s, %v", result, answer.Value, answer.Failure)
		}
	})
}

func TestArgumentsMatchByMeaning(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`{"a":1,"b":{"c":2,"d":3}}`, `{ "b": {"d":3,"c":2}, "a":1 }`, true},
		{`{"a":"\u00e9\/"}`, `{"a":"é/"}`, true},
		{`{"a":[1.0,1e-07,1e21]}`, `{"a":[1,1e-7,1000000000000000000000]}`, true},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, false},
		{`{"a":1}`, `{"a":"1"}`, false},
		{`{"a":null}`, `{}`, false},
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, false},
	} {
		if bytes.Equal(canonical([]byte(c.a)), canonical([]byte(c.b))) != c.same {
			t.Errorf("%s and %s: want the same key: %t", c.a, c.b, c.same)
		}
	}
}
