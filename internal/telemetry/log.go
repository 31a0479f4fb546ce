// Package telemetry is what an operator sees of the service: logs, metrics and
// spans. None of them holds a script, its arguments or its results.
package telemetry

import (
	"context"
	"log/slog"

	"go.opentelemetry.io/otel/trace"
)

type (
	requestKey struct{}
	runKey     struct{}
)

// WithRequestID returns a context whose log lines and audit records carry a request's id.
func WithRequestID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, requestKey{}, id)
}

// RequestID returns the id of the request that ctx serves, or "".
func RequestID(ctx context.Context) string {
	id, _ := ctx.Value(requestKey{}).(string)
	return id
}

// Graft returns ctx with the request id and the span of another context.
func Graft(ctx, from context.Context) context.Context {
	return trace.ContextWithSpan(WithRequestID(ctx, RequestID(from)), trace.SpanFromContext(from))
}

// WithIDs returns a handler that adds the context's request, run and trace ids to each line.
func WithIDs(next slog.Handler) slog.Handler { return idHandler{next} }

type idHandler struct{ slog.Handler }

func (h idHandler) Handle(ctx context.Context, record slog.Record) error {
	record = record.Clone()
	add := func(key, id string) {
		record.Attrs(func(attribute slog.Attr) bool {
			if attribute.Key == key {
				id = ""
			}
			return id != ""
		})
		if id != "" {
			record.AddAttrs(slog.String(key, id))
		}
	}
	add("request_id", RequestID(ctx))
	runID, _ := ctx.Value(runKey{}).(string)
	add("run_id", runID)
	if span := trace.SpanContextFromContext(ctx); span.HasTraceID() {
		add("trace_id", span.TraceID().String())
	}
	return h.Handler.Handle(ctx, record)
}

func (h idHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	return idHandler{h.Handler.WithAttrs(attributes)}
}

func (h idHandler) WithGroup(name string) slog.Handler { return idHandler{h.Handler.WithGroup(name)} }
