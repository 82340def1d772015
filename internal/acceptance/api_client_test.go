package acceptance

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/tidwall/gjson"

	"biller/internal/billertest"
)

// apiServer is a running `biller serve`, and a token for it.
type apiServer struct {
	w       *billertest.World
	process *billertest.Process
	url     string
	token   string
}

func newToken(w *billertest.World, name, scopes string) string {
	return strings.TrimSuffix(w.OK("token", "create", name, "--scope", scopes).Stdout, "\n")
}

// serveAPI starts a server at the world's time, with a new token that has every scope.
func serveAPI(w *billertest.World, tokenName string, flags ...string) *apiServer {
	s := &apiServer{w: w, token: newToken(w, tokenName, "read,write,usage,refund")}
	s.process = w.Start(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	s.process.AwaitLog(`"listening"`)
	_, log := s.process.Output()
	s.url = "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(log)
	return s
}

// stop drains the server, and returns its log.
func (s *apiServer) stop() string {
	s.w.Must(s.process.Process.Signal(syscall.SIGTERM))
	return s.process.Wait().WantCode(0).Stderr
}

type apiAnswer struct {
	w      *billertest.World
	status int // 0 if there was no answer
	header http.Header
	body   string
}

func (s *apiServer) send(ctx context.Context, method, path, key, body string) apiAnswer {
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	s.w.Must(err)
	request.Header.Set("Content-Type", "application/json")
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return apiAnswer{w: s.w, body: err.Error()}
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body) // a body that is cut short fails the test's own check
	return apiAnswer{s.w, response.StatusCode, response.Header, string(content)}
}

func (s *apiServer) get(path string) apiAnswer { return s.send(s.w.T.Context(), "GET", path, "", "") }

func (s *apiServer) post(path, key, body string) apiAnswer {
	return s.send(s.w.T.Context(), "POST", path, key, body)
}

func (a apiAnswer) field(path string) string { return gjson.Get(a.body, path).String() }

// want checks the status, and fields that are written as "path=value", or as "path~part of the value".
func (a apiAnswer) want(status int, fields ...string) apiAnswer {
	a.w.T.Helper()
	if a.status != status {
		a.w.T.Errorf("got %d, want %d: %.2000s", a.status, status, a.body)
		return a
	}
	if kind := a.header.Get("Content-Type"); status >= 400 && kind != "application/problem+json" {
		a.w.T.Errorf("a %d came as %q", status, kind)
	}
	if (status == 429 || status == 503) && a.header.Get("Retry-After") == "" {
		a.w.T.Errorf("a %d has no Retry-After", status)
	}
	for _, field := range fields {
		at := strings.IndexAny(field, "=~")
		got, wanted := a.field(field[:at]), field[at+1:]
		if got != wanted && (field[at] == '=' || !strings.Contains(got, wanted)) {
			a.w.T.Errorf("want %s, got %q in %.2000s", field, got, a.body)
		}
	}
	return a
}

func chargeBody(customer, amount string) string {
	return `{"customer": "` + customer + `", "payment_method": "pm_card", "amount_minor": ` + amount +
		`, "currency": "usd", "description": "Setup"}`
}

func signUpBody(id, more string) string {
	return `{"id": "` + id + `", "customer": "cus_a", "amount_minor": 3100, "currency": "usd", "interval": "month",
		"start": "2027-03-01", ` + more + `}`
}

const collectByCard = `"payment_method": "pm_card", "collect": true`

// wantCharged checks the amounts that the simulator saw paid, oldest first.
func wantCharged(w *billertest.World, amounts ...int64) {
	w.T.Helper()
	var got []int64
	for _, p := range w.Sim.Payments() {
		got = append(got, p.Amount)
	}
	if !slices.Equal(got, amounts) {
		w.T.Errorf("the simulator saw payments of %v, want %v", got, amounts)
	}
}
