package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/internal/compact"
	"github.com/glovebox/glovebox/internal/secret"
)

// plainLog is the log of a command. A person reads it, so it has no times and no quoting.
type plainLog struct {
	level      slog.Level
	redactor   *secret.Redactor
	attributes []slog.Attr
}

func (l plainLog) Enabled(_ context.Context, level slog.Level) bool { return level >= l.level }

func (l plainLog) WithAttrs(attributes []slog.Attr) slog.Handler {
	l.attributes = slices.Concat(l.attributes, attributes)
	return l
}

func (l plainLog) WithGroup(string) slog.Handler { return l }

func (l plainLog) Handle(_ context.Context, record slog.Record) error {
	var details []string
	for _, attribute := range slices.AppendSeq(slices.Clone(l.attributes), record.Attrs) {
		if value := attribute.Value.Resolve().String(); value != "" {
			details = append(details, attribute.Key+": "+value)
		}
	}
	text := record.Message
	if len(details) > 0 {
		text += " (" + strings.Join(details, "; ") + ")"
	}
	// The indent keeps an upstream's lines from passing for ours.
	text = strings.ReplaceAll(l.redactor.Text(compact.Clean(text)), "\n", "\n  ")
	label := strings.ToLower(record.Level.String())
	if record.Level == slog.LevelWarn {
		label = "warning"
	}
	_, err := fmt.Fprintln(os.Stderr, paint(os.Stderr, yellow, label+":"), text)
	return err
}
