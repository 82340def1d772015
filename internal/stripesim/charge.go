package stripesim

import (
	"cmp"
	"fmt"
	"net/http"
	"time"
)

// maxDeclines is how many declines Stripe takes before it cancels the intent.
const maxDeclines = 10

// charge is one attempt to pay an intent.
type charge struct {
	header
	intent   *intent
	previous *charge // of the same intent
	method   string
	kind     MethodType
	status   Status
	failure  *failure // nil unless it has failed
	paidAt   int64
	refunded int64
	disputed bool

	booked, reversed *transaction
}

type failure struct {
	DeclineCode, AdviceCode string
	ErrorCode, Last4        string `json:",omitzero"`
}

func (ch *charge) id() string {
	if ch.kind == Card {
		return ch.idWith("ch_")
	}
	return ch.idWith("py_")
}

// attempt tries to pay an open intent.
func (s *Sim) attempt(in *intent, method string, m Method) {
	if m.RequiresAction {
		in.become(snapshot{status: RequiresAction, method: method, charge: in.now.charge})
		return
	}
	ch := &charge{
		header: s.charges.next(s), intent: in, previous: in.now.charge,
		method: method, kind: m.Type, status: Pending,
	}
	s.charges.add(ch)
	why := failure{m.DeclineCode, m.AdviceCode, m.ErrorCode, m.Last4}
	if s.exceedsDebitLimit(ch) {
		why = failure{DeclineCode: "charge_exceeds_source_limit"}
		m.Processing = 0
	}
	if m.Processing == 0 {
		s.conclude(ch, why)
		return
	}
	in.become(snapshot{status: Processing, method: method, charge: ch})
	if s.config.BookPendingDebits {
		s.bookCharge(ch)
	}
	s.schedule(task{due: s.now.Add(m.Processing), debit: ch, why: why})
}

// exceedsDebitLimit reports whether a new charge takes the last seven days' debits over the account's limit.
func (s *Sim) exceedsDebitLimit(ch *charge) bool {
	if ch.kind == Card || s.config.WeeklyDebitLimit == 0 {
		return false
	}
	var total int64
	for _, other := range s.charges.between(s.now.Add(-7*day).Unix()+1, s.now.Unix()) {
		if other.kind != Card && other.status != Failed {
			total += other.intent.amount
		}
	}
	return total > s.config.WeeklyDebitLimit
}

// conclude ends a charge that is still pending. It fails if why has a decline code, and succeeds otherwise.
func (s *Sim) conclude(ch *charge, why failure) {
	switch {
	case ch.status != Pending:
	case why.DeclineCode == "":
		s.succeed(ch)
	default:
		s.fail(ch, why)
		if ch.attempts() >= maxDeclines {
			s.cancel(ch.intent, "automatic")
		}
	}
}

func (s *Sim) succeed(ch *charge) {
	ch.status = Succeeded
	ch.paidAt = s.now.Unix()
	ch.intent.become(snapshot{status: Succeeded, method: ch.method, charge: ch})
	if ch.booked == nil {
		s.bookCharge(ch)
	}
	s.invoicePaid(ch.intent.invoice)
	s.stats.Payments++
	s.stats.LastPayment = time.Now()
	if s.stats.FirstPayment.IsZero() {
		s.stats.FirstPayment = s.stats.LastPayment
	}
}

func (s *Sim) fail(ch *charge, why failure) {
	ch.status = Failed
	ch.failure = &why
	ch.intent.become(snapshot{status: RequiresPaymentMethod, charge: ch, declined: true})
	s.invoiceFailed(ch.intent.invoice)
	if ch.booked != nil {
		ch.reversed = s.reverse(ch.booked, "payment_failure_refund", "charge_failure")
	}
}

func (ch *charge) attempts() int {
	if ch == nil {
		return 0
	}
	return 1 + ch.previous.attempts()
}

func (ch *charge) declineError() *apiError {
	e := &apiError{
		status: http.StatusPaymentRequired, kind: "card_error",
		code: "card_declined", message: "Your card was declined.", charge: ch,
	}
	switch code := ch.failure.DeclineCode; {
	case ch.kind != Card:
		e.code = code
		e.message = "The customer's bank refused the debit."
	case code == "insufficient_funds":
		e.message = "Your card has insufficient funds."
	case code == "expired_card":
		e.code = code
		e.message = "Your card has expired."
	case code == "authentication_required":
		e.code = code
		e.message = "Your card was declined. This transaction requires authentication."
	case code == "incorrect_cvc", code == "incorrect_number", code == "processing_error":
		e.code = code
	}
	e.code = cmp.Or(ch.failure.ErrorCode, e.code)
	return e
}

func (ch *charge) render(b []byte, v view) []byte {
	var (
		in       = ch.intent
		captured = in.amount
		e        apiError
		why      failure
		network  = "approved_by_network"
		outcome  = "authorized"
	)
	if ch.status == Failed {
		captured = 0
		e = *ch.declineError()
		why = *ch.failure
		network = "declined_by_network"
		outcome = "issuer_declined"
	}
	return fmt.Appendf(b, chargeTemplate,
		ch.id(), in.amount, captured, ch.refunded, link(v, "balance_transaction", ch.booked),
		ch.status != Failed, ch.created, in.currency, text(in.customer), text(in.description), ch.disputed,
		link(v, "failure_balance_transaction", ch.reversed), text(e.code), text(e.message),
		link(v, "invoice", in.invoice), v.live, in.metadata,
		text(why.AdviceCode), network, text(why.DeclineCode), outcome, ch.status == Succeeded,
		link(v, "payment_intent", in), text(ch.method), methodDetails[ch.kind], ch.refunded == in.amount, ch.status)
}

const chargeTemplate = `{
  "id": "%s",
  "object": "charge",
  "amount": %d,
  "amount_captured": %d,
  "amount_refunded": %d,
  "application": null,
  "application_fee": null,
  "application_fee_amount": null,
  "balance_transaction": %s,
  "billing_details": ` + billingDetails + `,
  "calculated_statement_descriptor": "SIMULATED",
  "captured": %t,
  "created": %d,
  "currency": "%s",
  "customer": %s,
  "description": %s,
  "disputed": %t,
  "failure_balance_transaction": %s,
  "failure_code": %s,
  "failure_message": %s,
  "fraud_details": {},
  "invoice": %s,
  "livemode": %t,
  "metadata": %s,
  "on_behalf_of": null,
  "outcome": {"advice_code": %s, "network_status": "%s", "reason": %s, "risk_level": "normal", "type": "%s"},
  "paid": %t,
  "payment_intent": %s,
  "payment_method": %s,
  "payment_method_details": {%s},
  "receipt_email": null,
  "receipt_number": null,
  "receipt_url": null,
  "refunded": %t,
  "review": null,
  "shipping": null,
  "source_transfer": null,
  "statement_descriptor": null,
  "statement_descriptor_suffix": null,
  "status": "%s",
  "transfer_data": null,
  "transfer_group": null
}`
