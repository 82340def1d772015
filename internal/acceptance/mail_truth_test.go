package acceptance

import (
	"strings"
	"testing"

	"biller/internal/billertest"
)

func (m *received) omits(w *billertest.World, text string) {
	w.T.Helper()
	if strings.Contains(m.text+m.html, text) {
		w.T.Errorf("the mail says %q:\n%s", text, m.text)
	}
}

func TestALastNoticeNamesNoCancellationAfterTheEnd(t *testing.T) {
	w, box := mailWorld(t, "payment_method=pm_lostCard", "cancel_at=2027-03-27")
	w.Env["BILLER_CANCEL_AFTER_UNPAID"] = "10"
	w.Env["BILLER_MAIL_OFF"] = "payment_failed"
	runOnEach(w, "2027-03-01", "2027-03-23")
	box.want(w, "last_notice")[0].omits(w, "is canceled on")

	w.OK(sub("cancel a")...)
	w.OK("deliver")
	box.want(w, "credit_note")[0].says(w, "had not been paid")
}

func TestAReceiptTellsOfNoPaymentOrSubscriptionThatIsNot(t *testing.T) {
	w, box := mailWorld(t)
	w.OK(sub("adjust a --amount 90 --description Setup --now --request-id r1")...)
	w.OK("run")
	w.OK("invoice", "credit", "a:2027-03-01")
	w.OK("deliver")
	box.take()
	runOnEach(w, "2027-04-01")
	box.want(w, "receipt")[0].says(w, "nothing was charged", "To cancel")

	w.OK(sub("adjust a --amount 50 --description Export")...)
	w.OK(sub("cancel a --at period-end")...)
	runOnEach(w, "2027-05-02")
	box.want(w, "receipt")[0].omits(w, "To cancel")
}
