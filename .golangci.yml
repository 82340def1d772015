version: "2"

run:
  build-tags: [e2e, sandbox]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [biller]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - usestdlibvars

  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests, and the package that supports them, may import anything.
      - path: (_test\.go$|^internal/billertest/)
        linters: [depguard]

  settings:
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    rowserrcheck:
      packages: [github.com/jmoiron/sqlx]

    # Who may import whom. The ledger and the Stripe client meet only in job,
    # and the simulator shares no code with the client that it judges.
    # A file obeys every rule that names it, and "$" ends an exact import path.
    depguard:
      rules:
        stripe-libraries:
          files: ["!${config-path}/stripeclient/**", "!${config-path}/bench/**"]
          deny:
            - { pkg: github.com/stripe/stripe-go, desc: only stripeclient talks to Stripe }
            - { pkg: github.com/avast/retry-go, desc: stripeclient has the only retry layer }
        database-libraries:
          files: ["!${config-path}/ledger/**", "!${config-path}/internal/localpg/**", "!${config-path}/bench/**"]
          deny:
            - { pkg: github.com/jmoiron/sqlx, desc: all SQL lives in ledger }
            - { pkg: github.com/lib/pq, desc: all SQL lives in ledger }
        delivery-libraries:
          files: ["!${config-path}/internal/notify/**"]
          deny:
            - { pkg: github.com/wneessen/go-mail, desc: only notify sends mail }
            - { pkg: github.com/standard-webhooks, desc: only notify signs webhooks }
        mail-server:
          files: ["!${config-path}/internal/demo/**", "!${config-path}/bench/**"]
          deny:
            - { pkg: github.com/emersion/go-smtp, desc: it is for tests and the demo only }
        test-support:
          files: ["!${config-path}/bench/**"]
          deny:
            - { pkg: biller/internal/billertest, desc: it is for tests only }
            - { pkg: biller/internal/property, desc: it is for tests only }
        job:
          files: ["${config-path}/job/**"]
          list-mode: lax
          allow:
            - biller/ledger$
            - biller/ledger/books$
            - biller/internal/notify$
            - biller/stripeclient$
            - biller/keys$
            - biller/internal/billing$
            - biller/internal/calendar$
            - biller/internal/collect$
            - biller/internal/money$
            - biller/internal/move$
            - biller/internal/pricing$
          deny: &the-rest
            - { pkg: biller/, desc: see the import table in .golangci.yml }
        ledger:
          files: ["${config-path}/ledger/**"]
          list-mode: lax
          allow:
            - biller/ledger
            - biller/keys$
            - biller/migrations$
            - biller/internal/document$
            - biller/internal/notify$
            - biller/internal/accrual$
            - biller/internal/billing$
            - biller/internal/calendar$
            - biller/internal/collect$
            - biller/internal/money$
            - biller/internal/move$
            - biller/internal/pricing$
          deny: *the-rest
        stripeclient:
          files: ["${config-path}/stripeclient/**"]
          list-mode: lax
          allow:
            - biller/keys$
            - biller/internal/billing$
            - biller/internal/calendar$
            - biller/internal/collect$
            - biller/internal/money$
            - biller/internal/move$
            - biller/internal/pricing$
          deny: *the-rest
        billing:
          files: ["${config-path}/internal/billing/**"]
          list-mode: lax
          allow:
            - biller/keys$
            - biller/internal/calendar$
            - biller/internal/collect$
            - biller/internal/money$
            - biller/internal/pricing$
          deny: *the-rest
        move:
          files: ["${config-path}/internal/move/**"]
          list-mode: lax
          allow:
            - biller/internal/billing$
            - biller/internal/calendar$
            - biller/internal/money$
            - biller/internal/pricing$
          deny: *the-rest
        pricing:
          files: ["${config-path}/internal/pricing/**"]
          list-mode: lax
          allow: [biller/internal/calendar$, biller/internal/money$]
          deny: *the-rest
        accrual:
          files: ["${config-path}/internal/accrual/**"]
          list-mode: lax
          allow: [biller/internal/calendar$, biller/internal/money$, biller/internal/pricing$]
          deny: *the-rest
        document:
          files: ["${config-path}/internal/document/**"]
          list-mode: lax
          allow: [biller/internal/calendar$, biller/internal/money$, biller/internal/pricing$]
          deny: *the-rest
        notify:
          files: ["${config-path}/internal/notify/**"]
          list-mode: lax
          allow:
            - biller/internal/billing$
            - biller/internal/calendar$
            - biller/internal/collect$
            - biller/internal/document$
            - biller/internal/link$
            - biller/internal/money$
            - biller/internal/pricing$
          deny: *the-rest
        collect:
          files: ["${config-path}/internal/collect/**"]
          list-mode: lax
          allow: [biller/keys$, biller/internal/calendar$, biller/internal/money$]
          deny: *the-rest
        importer:
          files: ["${config-path}/internal/importer/**"]
          list-mode: lax
          allow:
            - biller/internal/billing$
            - biller/internal/calendar$
            - biller/internal/collect$
            - biller/internal/money$
            - biller/internal/pricing$
          deny: *the-rest
        pricelist:
          files: ["${config-path}/internal/pricelist/**"]
          list-mode: lax
          allow: [biller/internal/calendar$, biller/internal/document$, biller/internal/money$, biller/internal/pricing$]
          deny: *the-rest
        view:
          files: ["${config-path}/internal/view/**"]
          deny:
            - { pkg: biller/internal/cli, desc: every door shares these shapes }
            - { pkg: biller/internal/httpapi, desc: every door shares these shapes }
        httpapi:
          files: ["${config-path}/internal/httpapi/**"]
          list-mode: lax
          allow:
            - biller/job$
            - biller/ledger$
            - biller/ledger/books$
            - biller/internal/billing$
            - biller/internal/calendar$
            - biller/internal/collect$
            - biller/internal/document$
            - biller/internal/link$
            - biller/internal/money$
            - biller/internal/pricing$
            - biller/internal/view$
          deny: *the-rest
        customerpage:
          files: ["${config-path}/internal/customerpage/**"]
          list-mode: lax
          allow:
            - biller/job$
            - biller/ledger$
            - biller/ledger/books$
            - biller/internal/billing$
            - biller/internal/calendar$
            - biller/internal/collect$
            - biller/internal/document$
            - biller/internal/link$
            - biller/internal/money$
            - biller/internal/view$
          deny: *the-rest
        http-libraries:
          files: ["!${config-path}/internal/httpapi/**"]
          deny:
            - { pkg: github.com/danielgtaylor/huma, desc: only httpapi knows how the API is served }
        report:
          files: ["${config-path}/internal/report/**"]
          list-mode: lax
          allow:
            - biller/ledger$
            - biller/ledger/books$
            - biller/internal/accrual$
            - biller/internal/billing$
            - biller/internal/calendar$
            - biller/internal/collect$
            - biller/internal/money$
            - biller/internal/pricing$
          deny: *the-rest
        leaves:
          files:
            - ${config-path}/keys/**
            - ${config-path}/migrations/**
            - ${config-path}/internal/calendar/**
            - ${config-path}/internal/money/**
            - ${config-path}/internal/stripesim/**
            - ${config-path}/internal/localpg/**
          deny: *the-rest
