package acceptance

import (
	"context"
	"database/sql"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"biller/internal/billertest"
)

func TestAPIRefusesEveryRouteWithoutItsScope(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	s := serveAPI(w, "revoked")
	s.get("/v1/events").want(200)
	w.OK("token", "revoke", "revoked")
	as := func(token string) *apiServer { return &apiServer{w: w, url: s.url, token: token} }

	scopes := []string{"read", "write", "usage", "refund"}
	with, without := map[string]string{}, map[string]string{}
	for i, scope := range scopes {
		with[scope] = newToken(w, scope, scope)
		without[scope] = newToken(w, "not-"+scope, strings.Join(slices.Concat(scopes[:i], scopes[i+1:]), ","))
	}
	routes := 0
	for template, operations := range gjson.Get(as("").get("/openapi.json").want(200).body, "paths").Map() {
		for method, operation := range operations.Map() {
			routes++
			method, path := strings.ToUpper(method), strings.ReplaceAll(template, "{id}", "cus_a")
			scope := operation.Get("security.0.token.0").String()
			for _, token := range []string{"", "biller_" + strings.Repeat("A", 26), s.token} {
				as(token).send(t.Context(), method, path, "k", "{}").want(401, "code=unauthorized")
			}
			as(without[scope]).send(t.Context(), method, path, "k", "{}").want(403, "detail~"+scope)
			got := as(with[scope]).send(t.Context(), method, path, "k", "{}")
			if got.status == 401 || got.status == 403 {
				t.Errorf("%s %s refuses its own scope: %s", method, path, got.body)
			}
			changesNothing := method == "GET" || strings.HasSuffix(path, "/preview")
			if changesNothing != (scope == "read") {
				t.Errorf("%s %s has the scope %q", method, path, scope)
			}
		}
	}
	if routes < 30 {
		t.Errorf("the description has only %d routes", routes)
	}
	as("").get("/healthz").want(200)
	for _, path := range []string{"/", "/docs", "/schemas/Problem.json", "/openapi.yaml", "/metrics"} {
		as("").get(path).want(401)
		as(with["read"]).get(path).want(404)
	}
	if log := s.stop(); strings.Contains(log, "biller_") || strings.Contains(log, "cus_a") {
		t.Errorf("the log has a token or a path:\n%s", log)
	}
}

func TestAPIDeadConnectionHoldsUpNoLaterRequestWithTheToken(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	wire := w.Wire()
	s := serveAPI(w, "shop")
	s.get("/v1/events").want(200)

	swallowed := wire.Swallow("SELECT hash, ")
	ctx, hangUp := context.WithCancel(t.Context())
	var sending sync.WaitGroup
	sending.Go(func() { s.send(ctx, "GET", "/v1/events", "", "") })
	w.Await("a look at the token to meet the dead connection", swallowed)
	hangUp()
	sending.Wait()
	s.get("/v1/events").want(200)
}

func TestAPITokenIsShownOnceAndKeptAsAHash(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	if out := w.OK("token", "create", "shop", "--scope", "read", "--dry-run").Stdout; out != "" {
		t.Errorf("a dry run printed %q", out)
	}
	token := newToken(w, "shop", "read")
	w.WantValue("0", `SELECT count(*) FROM tokens t WHERE strpos(t::text, $1) > 0`, token)
	w.Exit(2, "token", "create", "shop", "--scope", "read").Says("already")
	w.Exit(2, "token", "create", "other", "--scope", "admin")
	w.Exit(2, "token", "revoke", "other").Says("no token")
	if said := w.Exit(2, "token", "revoke", token).Stderr; strings.Contains(said, token) {
		t.Errorf("the refusal repeats the token: %s", said)
	}
	w.OK("token", "revoke", "shop")
	w.OK("token", "revoke", "shop")
	newToken(w, "shop", "write")
	w.OK("token", "list", "--json").Says(`"scopes":["read"]`, `"revoked_at"`, `"scopes":["write"]`)
}

func TestAPIRolesReadEntitlementsAndNoHashes(t *testing.T) {
	t.Parallel()
	w := billertest.NewAlone(t)
	roles, err := os.ReadFile("../../deploy/roles.sql")
	w.Must(err)
	migration, err := os.ReadFile("../../migrations/00005_tokens_and_entitlements.sql")
	w.Must(err)
	w.Exec(string(roles))
	w.Exec(`ALTER ROLE biller_worker LOGIN; ALTER ROLE biller_app LOGIN; ALTER ROLE biller_finance LOGIN`)
	w.Subscribe("a")
	count := func(role, query string) (n int, err error) {
		db, err := sql.Open("postgres", urlAs(w, role))
		w.Must(err)
		defer db.Close()
		err = db.QueryRow(query).Scan(&n)
		return n, err
	}
	check := func() {
		for _, role := range []string{"biller_worker", "biller_app", "biller_finance"} {
			if n, err := count(role, `SELECT count(reason) FROM entitlements`); n != 1 {
				t.Errorf("%s read %d entitlements: %v", role, n, err)
			}
			if _, err := count(role, `SELECT count(hash) FROM tokens`); (err == nil) != (role == "biller_worker") {
				t.Errorf("%s reading hashes: %v", role, err)
			}
		}
		w.OK("token", "list", "--database-url", urlAs(w, "biller_finance"))
	}
	check()

	// The same holds where the roles are older than the migration.
	w.Exec(`DROP TABLE tokens; DROP FUNCTION entitlement_of CASCADE`)
	w.Exec(string(migration))
	check()
}

func TestAPITokenThatARestoreBringsBackIsRevoked(t *testing.T) {
	t.Parallel()
	w := paidForMarch(t)
	leaked, shop := newToken(w, "leaked", "read"), newToken(w, "shop", "read")
	backup := w.Backup()
	w.OK("token", "revoke", "leaked")
	restoreHalted(w, backup, "2027-03-02")
	w.Exit(2, "resume", "--restored", "--keep-token", "shpo").Says("no live token")
	w.OK("resume", "--restored", "--keep-token", "shop").Says("revoked: leaked.")
	play(w, "biller halt", "biller resume")

	s := serveAPI(w, "new")
	for token, status := range map[string]int{leaked: 401, shop: 200} {
		(&apiServer{w: w, url: s.url, token: token}).get("/v1/events").want(status)
	}
}
