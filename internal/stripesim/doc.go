// Package stripesim is a stateful Stripe (API 2023-10-16) behind an
// [http.Handler], for the demo, the tests and the benchmarks. It keeps its own
// record of the money that moved, and shares no code with biller or stripe-go,
// so it cannot share their mistakes. Every method is safe for concurrent use.
//
//	sim := stripesim.New(stripesim.Config{LogRequests: true})
//	server := httptest.NewServer(sim)
//	sim.SetFault(stripesim.FirstN(1, stripesim.Confirm, stripesim.LoseReply()))
//	// Bill against server.URL, with any key.
//	if len(sim.Duplicates()) > 0 { ... }
//
// # Customers and payment methods
//
// Any cus_… exists and has a default method, and any pm_…, card_…, ba_… or
// src_… pays, unless its ID contains one of these words, in any case:
//
//	missing                 no such customer or method
//	nomethod                the customer has no default method
//	chargeDeclined          declined: generic_decline
//	InsufficientFunds       declined: insufficient_funds
//	LostCard, StolenCard    declined: lost_card, stolen_card
//	Fraudulent              declined: fraudulent
//	ExpiredCard             declined: expired_card
//	ProcessingError         declined: processing_error
//	DoNotTryAgain           declined: do_not_honor, with the advice do_not_try_again
//	authenticationRequired  declined off session: authentication_required
//	requiresAction          200, with the status requires_action
//	sepa, usBankAccount     processing for 6 or 4 days, then paid; with "fail", not paid
//
// The default method of cus_X is pm_default_X, so the words work in a
// customer's ID too. [Sim.SetMethod], [Sim.SetCustomer] and
// [Sim.DeleteCustomer] override them at any time. Stripe cancels an intent at
// its tenth decline.
//
// # Refunds
//
// A payment can be refunded in parts until it is used up, unless it has a
// dispute that is not won. The refund of a card payment succeeds at once, and
// that of a debit is pending for 3 days. SEPA and ACH allow 180 days, and ACH
// only a whole refund. [Sim.FailRefund] fails one at any later time.
//
// # Billing
//
// [Sim.AddPrice], [Sim.AddCoupon], [Sim.AddTaxRate], [Sim.SetCustomerDetails],
// [Sim.AddSubscription] and [Sim.AddInvoiceItem] set up Stripe Billing, under IDs
// that the caller chooses. A subscription renews or ends when the clock passes
// the end of its period, or later by [Sim.SetBillingDelay]. Its invoice is
// finalized and charged at once, and never retried. One that is sent stays open,
// and does not make the subscription past due.
//
// Customers and the application act through [Sim.RecordUsage],
// [Sim.CancelSubscription], [Sim.SetCancelAtPeriodEnd], [Sim.ChangeQuantity],
// [Sim.ChangePrice], [Sim.SetSubscriptionMethod] and [Sim.ApplyCoupon].
// [Sim.Subscription] and [Sim.Invoices] say what came of it. [Sim.Save] leaves
// Billing out.
//
// # Time
//
// Timestamps, the Date header, the 24 hours of an idempotency key, pending
// debits and deferred requests follow the simulator's clock: [Sim.Now],
// [Sim.SetClock], [Sim.Advance]. Latency and [Limits] are in real time.
//
// # Faults
//
// [Sim.SetFault] picks a [Fault] for each request before it runs, and
// [Sim.SetAfter] sees it after it ran and before the reply leaves. Both hooks
// may block, kill the client or call the simulator. [Sim.RevokeKey] and
// [Sim.Deny] take a key's rights away.
//
// # What others do
//
// Customers, banks and people at the dashboard act through [Sim.CompleteIntent],
// [Sim.CancelIntent], [Sim.SettleDebit], [Sim.FailDebit], [Sim.Refund],
// [Sim.FailRefund], [Sim.Dispute], [Sim.WinDispute], [Sim.ReturnDebit] and
// [Sim.Payout]. [Sim.Plant], [Sim.PlantForeign], [Sim.PlantTransaction] and
// [Sim.AlterCharge] write history directly.
//
// # The record
//
// [Sim.Payments], [Sim.Duplicates], [Sim.Attempts], [Sim.Intents],
// [Sim.Refunds] and [Sim.Totals] say what happened to the money; [Sim.Requests]
// and [Sim.Stats] say what was asked. Amounts are Stripe's integers, and
// currencies are in lower case.
//
// [Sim.Save] writes the account as JSON, and [Sim.Load] goes on from that.
package stripesim
