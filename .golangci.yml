version: "2"
run:
  build-tags: [real, slow]
  timeout: 10m
linters:
  enable: [bodyclose, copyloopvar, errorlint, lll, misspell, nilerr, nolintlint, unconvert, usestdlibvars, wastedassign]
  exclusions:
    rules:
      - {path: _test\.go, linters: [lll]}
  settings:
    lll:
      tab-width: 4
    misspell:
      ignore-rules: [learnt]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/volley-inference]
