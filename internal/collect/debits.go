package collect

import "strings"

// achType is Stripe's name for a payment method that is debited through ACH.
const achType = "us_bank_account"

// achTries is the first debit of a US bank account, and the two retries that Nacha's rules allow.
const achTries = 3

// FailedDebits names a US bank account once for each debit of one invoice that failed on it: "pm_1 pm_1 pm_2".
type FailedDebits string

// Exhaust reports whether a payment method has had all the tries that its rules allow.
func (d FailedDebits) Exhaust(method string) bool { return d.on(method) >= achTries }

func (d FailedDebits) on(method string) (count int) {
	for failed := range strings.FieldsSeq(string(d)) {
		if failed == method {
			count++
		}
	}
	return count
}

func (d *FailedDebits) add(method string) { d.raise(method, d.on(method)+1) }

// raise brings a method's count up to some number.
func (d *FailedDebits) raise(method string, count int) {
	more := strings.Repeat(" "+method, max(0, count-d.on(method)))
	*d = FailedDebits(strings.TrimSpace(string(*d) + more))
}
