version: "2"
run:
  build-tags: [browser, cluster, soak, upgrade]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling, misspelt]
    nolintlint:
      require-explanation: true
      require-specific: true
    gosec:
      excludes:
        - G115 # integer conversions: counts and instants cross int64 and uint64 by design
        - G404 # math/rand is used for jitter and in tests, never for secrets
  exclusions:
    rules:
      # Tests, the lab and the examples start programs and read files by computed paths.
      - path: (_test\.go|^internal/lab/|^examples/|^hack/|^test/|^bench/)
        linters: [gosec]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/signalbox-dev/signalbox]
