version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - testableexamples
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      # Printing to a terminal or a buffer has no failure worth handling.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        # A handler's parameter names say what the caller sends, used or not.
        - name: unused-parameter
          disabled: true
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,testing.TB"
        # The errors package shares the standard one's name on purpose.
        - name: var-naming
          arguments: [[], [], [{ skip-package-name-checks: true }]]
    testifylint:
      disable:
        - float-compare # values must survive the wire exactly
        - require-error # a table of failures reads better when all are reported
  exclusions:
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)'
      # Programs end with log.Fatal; the system closes their sockets.
      - linters: [gocritic]
        text: exitAfterDefer
        path: (^examples/|example.*_test\.go$)
    paths:
      - node_modules

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/farcall/farcall

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
