package stripeclient

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"biller/internal/collect"
	"biller/internal/stripesim"
)

var aRefund = collect.RefundRequest{
	Key: "key", IntentID: "pi_1", Amount: 500, Metadata: collect.RefundMetadata{Namespace: "biller", Request: "r"},
}

func refundWithStatus(status string) string {
	return fmt.Sprintf(`{"id": "re_1", "payment_intent": "pi_1", "amount": 500, "status": %q,
		"metadata": {"biller_namespace": "biller", "biller_request": "r", "biller_payout": "0"}}`, status)
}

func errorOfType(kind string) string { return fmt.Sprintf(`{"error": {"type": %q}}`, kind) }

func TestOnlyTheAccessToRefundRefundsAndItDoesNothingElse(t *testing.T) {
	for access, want := range map[Access]int{Read: 0, CancelIntents: 0, Charge: 0, Refund: 1} {
		sim := stripesim.New(stripesim.Config{})
		_, _ = connect(t, sim, access).SendRefund(t.Context(), aRefund) // what counts is whether it arrives
		if got := sim.Stats().Total; got != want {
			t.Errorf("access %d lets %d refunds through, want %d", access, got, want)
		}
	}
	sim := stripesim.New(stripesim.Config{})
	c := connect(t, sim, Refund)
	for _, verb := range []collect.Verb{collect.Create, collect.Confirm, collect.Cancel} {
		r := confirmRequest("a", "pi_1", "pm_card")
		r.Verb = verb
		_, _ = c.Send(t.Context(), r)
	}
	if stats := sim.Stats(); stats.Total != 0 {
		t.Errorf("the access to refund lets %v through", stats.Requests)
	}
}

func TestRefundsStatusIsReducedToThreeStates(t *testing.T) {
	for status, want := range map[string]collect.RefundState{
		"pending": collect.RefundPending, "requires_action": collect.RefundPending,
		"succeeded": collect.RefundSucceeded, "failed": collect.RefundFailed, "canceled": collect.RefundFailed,
	} {
		c := connect(t, replying(http.StatusOK, refundWithStatus(status)), Refund)
		answer, err := c.SendRefund(t.Context(), aRefund)
		if err != nil || answer.Refund.State != want {
			t.Errorf("%s gives %+v and the error %v", status, answer, err)
		}
	}
}

func TestOnlyStripesVerdictRejectsARefund(t *testing.T) {
	for _, status := range []int{400, 401, 403, 409, 429, 502} {
		c := connect(t, replying(status, errorOfType("invalid_request_error")), Refund)
		answer, _ := c.SendRefund(t.Context(), aRefund)
		isRejected := answer.Outcome == collect.OutcomeRejected
		if isRejected != (status == http.StatusBadRequest) || answer.Key != collect.KeyUsable {
			t.Errorf("%d gives %+v", status, answer)
		}
	}
}

func TestStored500PoisonsARefundsKeyWhateverALaterTryMeets(t *testing.T) {
	for _, later := range []int{400, 403, 429, 500} {
		var tries atomic.Int64
		c := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if key := r.Header.Get("Idempotency-Key"); key != string(aRefund.Key) {
				t.Errorf("a try has the key %q", key)
			}
			if tries.Add(1) == 1 {
				replying(http.StatusInternalServerError, errorOfType("api_error"))(w, r)
			} else {
				replying(later, errorOfType("invalid_request_error"))(w, r)
			}
		}), Refund)
		answer, _ := c.SendRefund(t.Context(), aRefund)
		if answer.Key != collect.KeyPoisoned || answer.Outcome != collect.OutcomeUnknown {
			t.Errorf("a 500 and then a %d give %+v", later, answer)
		}
	}
}

func TestListOfRefundsIsWholeOrAnError(t *testing.T) {
	for _, body := range []string{
		`{}`, `{"data": [null], "has_more": false}`,
		`{"data": [` + refundWithStatus("succeeded") + `], "has_more": false}`, // of another intent
	} {
		if refunds, err := connect(t, replying(http.StatusOK, body), Read).Refunds(t.Context(), "pi_2"); err == nil {
			t.Errorf("%s gives %v", body, refunds)
		}
	}
}
