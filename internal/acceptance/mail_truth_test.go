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

func TestEachChangeOfPriceIsMailedOnceWithTheWholePrice(t *testing.T) {
	t.Parallel()
	w := pricedWorld(t)
	w.At("2027-03-01")
	w.Subscribe("a", "amount=10")
	w.Exec(`INSERT INTO customers (id, email) VALUES ('cus_a', 'a@globex.example')`)
	box := receiveMail(w)
	w.Env["BILLER_MAIL_OFF"] = "receipt"
	w.OK("run")
	wantMail := func(command string, texts ...string) {
		t.Helper()
		w.OK(sub(command)...)
		w.OK("deliver")
		if len(texts) == 0 {
			box.want(w)
			return
		}
		box.want(w, "price_change")[0].says(w, texts...)
	}
	wantMail("change a --quantity 3", "$30.00 every month")
	wantMail("item set a --price seats --quantity 2", "$46.00")
	wantMail("change a --plan Pro")
	w.OK(sub("change a --amount 40 --at period-end")...)
	w.At("2027-03-02")
	wantMail("change a --amount 20 --at period-end", "$76.00", "from 1 April 2027")
	w.At("2027-03-03")
	wantMail("item set a --price backups --at period-end", "$82.00")

	w.At("2027-04-01")
	wantMail("change a --plan Plus") // it carries out what was scheduled
	w.OK("run")
	wantCharged(w, 1000, 8200)
	w.At("2027-04-02")
	wantMail("item remove a --price backups", "$76.00")
	wantMail("item remove a --price seats", "$60.00")
	wantMail("change a --interval-count 3", "$60.00 every 3 months")
}

func TestAReceiptAttachesNoDocumentThatNamesAnotherCustomer(t *testing.T) {
	w, box := mailWorld(t)
	w.OK(sub("change a --payment-method pm_chargeDeclined")...)
	w.OK("run")
	box.take()
	w.OK("customer", "set", "cus_b", "--email", "b@initech.example")
	w.OK(sub("change a --customer cus_b --payment-method pm_b")...)
	w.OK("run")
	receipt := box.want(w, "receipt")[0]
	receipt.omits(w, "Globex")
	if len(receipt.files) > 0 {
		t.Error("the second customer got the first one's invoice")
	}
}
