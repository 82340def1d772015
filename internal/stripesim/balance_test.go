package stripesim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/stripesim"
)

var ever time.Time

func TestBalanceTransactionsTellTheSameStoryAsTheTotals(t *testing.T) {
	a := open(t, stripesim.Config{Settlements: map[string]stripesim.Settlement{
		"eur": {Currency: "usd", RateMillionths: 1_100_000, FeeBasisPoints: 100, DisputeFee: 500},
	}})
	ours := map[string]string{"biller_namespace": "biller"}
	card := a.Plant(stripesim.Planted{Amount: 10_000, Metadata: ours}).ID                                      // fee 320
	debit := a.Plant(stripesim.Planted{Amount: 10_000, Currency: "eur", Method: "pm_sepa", Metadata: ours}).ID // 11,000, fee 110
	check(a.SettleDebit(debit))
	a.PlantForeign(1000, "usd") // fee 59
	a.Advance(3 * day)
	must(a.Refund(card, 2500))
	check(a.FailRefund(must(a.Refund(card, 0))))
	check(a.WinDispute(must(a.Dispute(card))))
	must(a.ReturnDebit(debit))
	a.PlantTransaction(stripesim.Transaction{Category: "novel", Amount: -11})
	payout := must(a.Payout("usd", 0))

	equal(t, "ours", a.Totals(ever, ever, "biller")["usd"],
		stripesim.Totals{Collected: 21_000, Refunded: 2500, Disputed: 11_000, Fees: 2430, Net: 5070})
	equal(t, "first day", a.Totals(start, start.Add(3*day), "")["usd"], stripesim.Totals{Collected: 22_000, Fees: 489, Net: 21_511})
	equal(t, "paid out", must(a.api.Payouts.Get(payout, nil)).Amount, 5070+941-11)
	equal(t, "balance", must(a.api.Balance.Get(nil)).Available[0].Amount, 0)

	params := &stripe.BalanceTransactionListParams{Payout: &payout}
	params.AddExpand("data.source")
	var story []string
	pages := a.api.BalanceTransactions.List(params)
	for pages.Next() {
		txn := pages.BalanceTransaction()
		line := string(txn.ReportingCategory)
		if txn.Source != nil {
			line += " of " + string(txn.Source.Type)
		}
		story = slices.Insert(story, 0, line)
	}
	check(pages.Err())
	if want := []string{
		"charge of charge", "charge of charge", "charge of charge", "refund of refund", "refund of refund", "refund_failure of refund",
		"dispute of dispute", "dispute_reversal of dispute", "dispute of dispute", "novel", "payout of payout",
	}; !slices.Equal(story, want) {
		t.Fatalf("got %q, want %q", story, want)
	}

	filter := &stripe.ChargeListParams{PaymentIntent: &debit}
	filter.AddExpand("data.balance_transaction")
	returned := a.api.Charges.List(filter).ChargeList().Data[0]
	equal(t, "rate", returned.BalanceTransaction.ExchangeRate, 1.1)
	equal(t, "dispute", a.api.Disputes.List(&stripe.DisputeListParams{Charge: &returned.ID}).DisputeList().Data[0].Reason, "insufficient_funds")
	equal(t, "refund", a.api.Refunds.List(nil).RefundList().Data[0].Status, "failed")
}

func TestDebitThatWasBookedAndFailsNetsToNothing(t *testing.T) {
	a := open(t, stripesim.Config{BookPendingDebits: true})
	id := a.Plant(stripesim.Planted{Amount: 5000, Method: "pm_usBankAccount"}).ID
	equal(t, "while pending", a.Totals(ever, ever, "")["usd"].Collected, 5000)
	check(a.FailDebit(id, ""))
	equal(t, "once failed", a.Totals(ever, ever, "")["usd"], stripesim.Totals{})
}

func TestAlteredChargeTakesItsIntentAndTransactionAlong(t *testing.T) {
	a := open(t, stripesim.Config{})
	in := a.PlantForeign(1000, "usd")
	check(a.AlterCharge(in.LatestCharge, stripesim.Alteration{Amount: 1200}))
	equal(t, "received", a.read(in.ID).AmountReceived, 1200)
	equal(t, "collected", a.Totals(ever, ever, "")["usd"].Collected, 1200)

	check(a.AlterCharge(in.ID, stripesim.Alteration{Status: stripesim.Failed}))
	equal(t, "status", a.read(in.ID).Status, "requires_payment_method")
	equal(t, "currencies", len(a.Totals(ever, ever, "")), 0)
	a.wantPayments(0)
}
