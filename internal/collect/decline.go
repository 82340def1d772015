package collect

import (
	"cmp"
	"slices"
)

// Decline codes with a meaning of their own.
const (
	AuthenticationRequired = "authentication_required"
	MethodBarred           = "payment_method_barred" // biller's own: it did not ask the bank again

	expiredCard = "expired_card"
)

// Decline is a payment that failed.
type Decline struct {
	Code       string // see DeclineCode
	Advice     string
	Message    string
	Method     string
	MethodType string
	Card       string // the card's last digits and expiry, which change when Stripe updates it in place
}

// cardGoneCodes say that the card's number or expiry is no longer good. Its issuer may send Stripe the new ones.
var cardGoneCodes = []string{"incorrect_number", "invalid_account", "lost_card", "pickup_card", "stolen_card"}

// hardCodes are the declines that no retry can overcome, or that the networks forbid retrying.
var hardCodes = slices.Concat(cardGoneCodes, []string{
	AuthenticationRequired, "fraudulent", "highest_risk_level", "merchant_blacklist",
	"revocation_of_all_authorizations", "revocation_of_authorization", "stop_payment_order", "transaction_not_allowed",

	// Bank debits.
	"account_closed", "account_frozen", "authorization_revoked", "bank_account_closed", "bank_account_frozen",
	"bank_account_invalid_details", "bank_account_restricted", "bank_ownership_changed", "branch_does_not_exist",
	"debit_authorization_not_match", "debit_disputed", "debit_not_authorized", "incorrect_account_holder_name",
	"invalid_account_number", "invalid_routing_number", "no_account", "recipient_deceased",

	// Wallets.
	"compliance_violation", "invalid_authorization", "invalid_billing_agreement", "invalid_payment_information",
})

// Stripe limits how much a merchant may debit in a week, and in one payment. Neither is the customer's fault.
var weeklyLimitCodes = []string{"charge_exceeds_source_limit", "charge_exceeds_weekly_limit"}

const paymentLimitCode = "charge_exceeds_transaction_limit"

func isMerchantsLimit(code string) bool {
	return code == paymentLimitCode || slices.Contains(weeklyLimitCodes, code)
}

// DeclineCode picks the one of an error's two codes that decides what follows. They can differ, and Stripe
// gives the cause of a debit's failure in either.
func DeclineCode(code, declineCode string) string {
	codeDecides := isMerchantsLimit(code) ||
		slices.Contains(hardCodes, code) && !slices.Contains(hardCodes, declineCode)
	if code == AuthenticationRequired || codeDecides {
		return code
	}
	return cmp.Or(declineCode, code)
}

// Hard reports whether the payment method must not be tried again as it is.
func (d Decline) Hard() bool {
	return d.Advice == "do_not_try_again" || slices.Contains(hardCodes, d.Code)
}

// IsMerchantsLimit reports whether Stripe refused a debit for the merchant's own limit, and asked no bank.
func (d Decline) IsMerchantsLimit() bool { return isMerchantsLimit(d.Code) }

func (d Decline) isACH() bool { return d.MethodType == achType }

// bar is the bar that the decline puts on a method.
func (d Decline) bar(method string) Bar {
	if d.Code == expiredCard || slices.Contains(cardGoneCodes, d.Code) {
		return Bar{Method: method, Card: d.Card}
	}
	return Bar{Method: method}
}
