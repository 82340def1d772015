package acceptance

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"biller/internal/billertest"
	"biller/internal/notify"
	"biller/job"
	"biller/ledger/books"
)

const (
	hookSecret    = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	newHookSecret = "whsec_ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA="
)

// receiver is an application's endpoint, which knows only hookSecret.
type receiver struct {
	mu       sync.Mutex
	answer   func(body string) int
	tries    map[string]int // by ID
	accepted []string
}

func receiveWebhooks(w *billertest.World) *receiver {
	verifier, err := standardwebhooks.NewWebhook(hookSecret)
	w.Must(err)
	r := &receiver{tries: map[string]int{}, answer: always(http.StatusNoContent)}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if err := verifier.Verify(body, request.Header); err != nil || request.URL.Path != "/hook" {
			w.T.Errorf("a request to %s does not verify: %v", request.URL.Path, err)
		}
		r.mu.Lock()
		r.tries[request.Header.Get("webhook-id")]++
		answer := r.answer
		r.mu.Unlock()
		code := answer(string(body))
		if code/100 == 2 {
			r.mu.Lock()
			r.accepted = append(r.accepted, string(body)+"\n")
			r.mu.Unlock()
		}
		out.Header().Set("Location", "/elsewhere")
		out.WriteHeader(code)
	}))
	w.T.Cleanup(server.Close)
	w.Env["BILLER_WEBHOOK_URL"] = server.URL + "/hook"
	w.Env["BILLER_WEBHOOK_SECRET"] = hookSecret
	return r
}

func always(code int) func(string) int { return func(string) int { return code } }

func (r *receiver) answerWith(answer func(body string) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// seen returns the bodies that were accepted, sorted, and how many IDs were tried.
func (r *receiver) seen() (bodies []string, ids int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(slices.Values(r.accepted)), len(r.tries)
}

// wantTrail wants each event after a cursor exactly once, as `events` prints it, and under one ID.
func (r *receiver) wantTrail(w *billertest.World, after string) {
	w.T.Helper()
	want := slices.Sorted(strings.Lines(w.OK("events", "--after", after).Stdout))
	if got, ids := r.seen(); !slices.Equal(got, want) || ids != len(want) {
		w.T.Errorf("the receiver has %d events under %d IDs, want %d:\n%.2000s", len(got), ids, len(want), got)
	}
}

func listDeliveries(w *billertest.World, flags ...string) (listed []books.ListedDelivery) {
	w.T.Helper()
	w.OK(append([]string{"deliver", "list", "--json"}, flags...)...).JSON(&listed)
	return listed
}

func TestWebhooksBeginWithTheFirstRunAndComeOnceFromSeveralPods(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(200)
	history := lastCursor(readEvents(w))
	r := receiveWebhooks(w)
	w.Env["BILLER_WEBHOOK_SECRET"] = newHookSecret + " " + hookSecret
	pods := []*billertest.Process{w.Start("run"), w.Start("run"), w.Start("run")}
	// It waits only two seconds for a run's transaction, and then leaves the latest events to the runs.
	if result := w.Start("deliver").Wait(); result.Code != 0 {
		result.WantCode(1).Says("wait for an open transaction")
	}
	for _, pod := range pods {
		pod.Wait().WantCode(0)
	}
	r.wantTrail(w, history)
	w.OK("status").Says("Webhooks", "nothing waits")
}

func TestAWebhookThatAlwaysFailsIsTriedForThreeDaysAndBlocksNoOther(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	r := receiveWebhooks(w)
	r.answerWith(func(body string) int {
		if strings.Contains(body, "sub_00001") && strings.Contains(body, "paid") {
			return http.StatusTemporaryRedirect
		}
		return http.StatusOK
	})
	w.OK("deliver")
	w.SubscribeMany(20)
	w.OK("run")
	w.OK("deliver").Says("0 sent, 0 to be tried again")
	for _, day := range []string{"2027-03-02", "2027-03-04T08:00:00Z"} {
		w.At(day)
		w.Exit(1, "deliver").Says("1 to be tried again")
	}
	w.At("2027-03-05")
	w.OK("run")
	w.OK("deliver", "list").Says("failed", "HTTP 307", "cus_sub_00001")
	w.OK("status", "--format", "prometheus").Says(`biller_deliveries{channel="webhook",state="failed"} 1`)

	r.answerWith(always(http.StatusOK))
	w.OK("deliver", "resend", "--dry-run").Says("would be sent again: 1")
	w.OK("deliver", "resend", listDeliveries(w)[0].Event.String()).Says("1 sent")
	r.wantTrail(w, "")
}

func TestADeadReceiverCostsARunOneRoundAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	r := receiveWebhooks(w)
	r.answerWith(always(http.StatusServiceUnavailable))
	w.OK("deliver")
	w.SubscribeMany(200)
	w.OK("run")
	if _, tried := r.seen(); tried > 2*notify.WebhookConcurrency {
		t.Errorf("%d events were tried", tried)
	}

	// The receiver that hangs is another one, so that a request which it handles late counts for nothing.
	url := w.Env["BILLER_WEBHOOK_URL"]
	answers := make(chan struct{})
	receiveWebhooks(w).answerWith(func(string) int {
		<-answers
		return http.StatusServiceUnavailable
	})
	w.OK("run", "--deliver-for", "300ms")
	close(answers)

	w.Env["BILLER_WEBHOOK_URL"] = url
	r.answerWith(always(http.StatusOK))
	w.At("2027-03-02")
	w.OK("deliver")
	r.wantTrail(w, "")
}

func TestAWebhookThatCommitsLateIsNotPassedOver(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	r := receiveWebhooks(w)
	w.OK("deliver")
	slow, err := w.DB.Begin()
	w.Must(err)
	defer func() { _ = slow.Rollback() }()
	_, err = slow.Exec(`INSERT INTO subscriptions (id, customer, amount, currency, "interval", start)
		VALUES ('slow', 'cus_1', 1, 'usd', 'month', '2027-04-01')`)
	w.Must(err)
	w.Subscribe("quick")
	w.OK("run").Says("open transaction")
	w.Must(slow.Commit())
	w.OK("deliver")
	r.wantTrail(w, "")
}

func TestAForgottenChannelSendsNoHistory(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	r := receiveWebhooks(w)
	r.answerWith(always(http.StatusBadRequest))
	w.Subscribe("a")
	w.OK("run")
	w.OK("deliver", "drop", "--state", "waiting").Says("dropped: 1")
	w.Subscribe("b")
	w.OK("deliver", "forget", "webhook").Says("forgotten: 1")
	w.OK("deliver").Says("0 sent, 0 to be tried again")
}

func TestServeDeliversUntilItsContextEnds(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	r := receiveWebhooks(w)
	w.OK("deliver")
	webhook, err := notify.NewWebhook(w.Env["BILLER_WEBHOOK_URL"], hookSecret)
	w.Must(err)
	d := &job.Deliverer{Ledger: w.Job().Ledger, Log: slog.New(slog.DiscardHandler), Webhook: webhook}
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { d.Serve(ctx) })
	for i, id := range []string{"a", "b"} {
		w.Subscribe(id)
		w.Await("a webhook", func() bool {
			accepted, _ := r.seen()
			return len(accepted) > i
		})
	}
	stop()
	serving.Wait()
	r.wantTrail(w, "")
}

func TestWrongDeliverySettingsAreRefusedAndNeverPrinted(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Exit(2, "deliver").Says("nothing to deliver through")
	r := receiveWebhooks(w)
	box := receiveMail(w)
	w.OK("doctor").Says("webhooks", "from billing@acme.example")
	for name, value := range map[string]string{
		"BILLER_WEBHOOK_URL": "http://app.acme.example/hunter2", "BILLER_WEBHOOK_SECRET": "hunter2",
		"BILLER_SMTP_URL": "smtp://user:hunter2%@127.0.0.1", "BILLER_MAIL_FROM": "Acme",
		"BILLER_MAIL_REDIRECT": "a@acme.example, b@acme.example", "BILLER_MAIL_OFF": "receipts",
	} {
		was := w.Env[name]
		w.Env[name] = value
		if result := w.Exit(2, "doctor").Says(name); strings.Contains(result.Stdout+result.Stderr, "hunter2") {
			t.Errorf("%s was printed", name)
		}
		w.Env[name] = was
	}
	if _, ids := r.seen(); ids > 0 || len(box.take()) > 0 {
		t.Error("doctor sent something")
	}
}
