package ledger

import (
	"biller/internal/billing"
	"biller/ledger/internal/table"
)

// wentBackBeforeItWasExtra is true of a charge c whose money had gone back before the ledger took its intent u for one
// too many. That was not done to undo a duplicate, so the customer is to keep the money if the payment proves to have
// been owed.
const wentBackBeforeItWasExtra = `
	(
		date_trunc('second', u.extra_since) > (
			SELECT max(created_at) FROM balance_transactions WHERE charge_id = c.id AND category <> 'charge'
		)
	) IS TRUE`

// extraWasGivenBack is true of an unlinked intent u that was one payment too many, and was then refunded or disputed.
// A debit that the bank returned does not count: it is adopted, and then returned like any other.
const extraWasGivenBack = `
	(
		u.resolution = 'extra' AND EXISTS (
			SELECT FROM stripe_charges c
			WHERE (c.account_id, c.invoice_name, c.intent_id) = (u.account_id, u.invoice_name, u.id)
				AND c.status = 'succeeded'
				AND NOT ` + chargeKeepsMoney + `
				AND NOT (` + wentBackBeforeItWasExtra + `)
				AND (
					c.refunded_minor >= c.amount_minor
					OR NOT EXISTS (
						SELECT FROM balance_transactions WHERE charge_id = c.id AND category <> 'charge' AND bank_return
					)
				)
		)
	)`

func (l *loader) loadUnlinked() error {
	// A listing can see an intent just before the run that made it commits its ID. That one is not unlinked.
	intents, err := table.SelectFor[billing.UnlinkedIntent](l.tx, idsOf(l.accounts, anyAccount), `
		SELECT `+table.UnlinkedIntents.SelectFrom("u", nil)+`, `+extraWasGivenBack+` AS given_back
		FROM unlinked_intents u
		WHERE account_id = ANY ($1) AND NOT EXISTS (`+invoiceOfUnlinked+`)
		ORDER BY invoice_name, id`)
	for _, u := range intents {
		a := l.byID[u.AccountID]
		a.Unlinked = append(a.Unlinked, u)
	}
	return err
}
