version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nolintlint, unconvert]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    # Closing what was only read, and printing to a terminal, have no failure worth handling.
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
