package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"biller/internal/billing"
	"biller/internal/money"
	"biller/internal/move"
	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

var moveColumns = table.ColumnsOf[move.Record]()

// ReadBooked gives each case what the ledger has under its ID, and of its customer.
func (l *Ledger) ReadBooked(ctx context.Context, cases []*move.Case) error {
	var ids, customers []string
	for _, c := range cases {
		ids = append(ids, c.ID)
		if c.Stripe != nil {
			customers = append(customers, c.Stripe.Customer.ID)
		}
	}
	return l.Read(ctx, func(tx *sqlx.Tx) error {
		booked, err := readBooked(tx, ids)
		if err != nil {
			return err
		}
		buyers, err := readBuyers(tx, customers)
		for _, c := range cases {
			c.Booked = booked[c.ID]
			if c.Stripe != nil {
				c.Buyer = buyers[c.Stripe.Customer.ID]
			}
		}
		return err
	})
}

func readBooked(tx *sqlx.Tx, ids []string) (map[string]move.Booked, error) {
	type row struct {
		pricing.Terms
		Hold        billing.HoldReason `db:"hold"`
		HasOwnPlans bool               `db:"has_own_plans"`
	}
	rows, err := table.SelectFor[row](tx, ids, `
		SELECT `+table.SelectTerms+`, a.last_line > 0 OR a.scheduled_on IS NOT NULL AS has_own_plans,
			coalesce((SELECT min(reason) FROM holds WHERE account_id = a.id AND reason = ANY ($2)), '') AS hold
		FROM subscriptions s
		JOIN accounts a ON a.id = s.id
		WHERE s.id = ANY ($1::text[])`, pq.Array(billing.MoveHolds))
	if err != nil {
		return nil, err
	}
	booked := make(map[string]move.Booked, len(rows))
	for _, r := range rows {
		booked[r.ID] = move.Booked{Terms: r.Terms, Hold: r.Hold, HasOwnPlans: r.HasOwnPlans}
	}
	records, err := table.SelectFor[move.Record](tx, ids, `
		SELECT `+moveColumns.SelectFrom("m", nil)+` FROM moves m WHERE id = ANY ($1)`)
	for _, record := range records {
		if b, exists := booked[record.ID]; exists {
			b.Record = *record
			booked[record.ID] = b
		}
	}
	return booked, err
}

// Siblings returns the subscriptions of some customers that came from another system, and that biller bills.
func (l *Ledger) Siblings(ctx context.Context, customers []string) (siblings []*move.Sibling, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		siblings, err = table.SelectFor[move.Sibling](tx, customers, `
			SELECT `+table.SelectTerms+`, coalesce(m.canceled_at, 'epoch') AS taken_over_at
			FROM subscriptions s
			JOIN accounts a ON a.id = s.id
			LEFT JOIN moves m ON m.id = s.id
			WHERE s.customer = ANY ($1::text[])
				AND a.foreign_seen_at IS NOT NULL
				AND (m.id IS NULL OR m.canceled_at IS NOT NULL)
				AND s.status <> 'canceled'
				AND (s.cancel_at <= biller_now()::date) IS NOT TRUE`)
		return err
	})
	return siblings, err
}

// Stock puts on a shelf the tax rules, and the part of the price list that some cases would name.
func (l *Ledger) Stock(ctx context.Context, shelf *move.Shelf, cases []*move.Case) error {
	names := newCatalogNames()
	prices, coupons := move.CatalogNames(cases)
	for _, id := range prices {
		names.prices[id] = true
	}
	for _, id := range coupons {
		names.coupons[id] = true
	}
	return l.Read(ctx, func(tx *sqlx.Tx) error {
		stored, err := names.read(tx)
		if err != nil {
			return err
		}
		shelf.Catalog = stored.Catalog
		shelf.Taxes, err = ReadRulesInForce(tx)
		return err
	})
}

// JudgeDetails tidies each case's customer as the schema would, and refuses the case if the schema would refuse that.
func (l *Ledger) JudgeDetails(ctx context.Context, cases []*move.Case) error {
	var customers []Customer
	for _, c := range cases {
		customers = append(customers, Customer{c.Stripe.Customer.ID, c.Buyer})
	}
	return l.Read(ctx, func(tx *sqlx.Tx) error {
		rules, err := readCustomerRules(tx)
		if err != nil {
			return err
		}
		judged, err := rules.judge(tx, customers)
		for i := range judged {
			cases[i].Buyer = judged[i].Buyer
			for _, problem := range judged[i].problems() {
				cases[i].Refuse(&move.Obstacle{Reason: move.Details, Detail: "its customer's " + problem.Error()})
			}
		}
		return err
	})
}

// MayTakeTaxRates reports whether Stripe's rates can be added without changing anybody's charge: the ledger has a
// seller, no rate, and no subscription that it bills.
func (l *Ledger) MayTakeTaxRates(ctx context.Context) (may bool, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Get(&may, `
			SELECT EXISTS (SELECT FROM sellers) AND NOT EXISTS (SELECT FROM tax_rates)
				AND NOT EXISTS (SELECT FROM accounts WHERE hold IS DISTINCT FROM $1)`, billing.HoldAtStripe)
	})
	return may, err
}

// MoveFilter selects the subscriptions that have come from Stripe Billing and have one of some holds.
type MoveFilter struct {
	Holds         []billing.HoldReason
	Subscriptions []string // these and Customers narrow it, unless both are nil
	Customers     []string
}

// MoveInHand is a subscription that a filter has selected, with what its next invoice came to when it was compared.
type MoveInHand struct {
	ID        string             `db:"id"`
	Hold      billing.HoldReason `db:"reason"`
	NextTotal money.Minor        `db:"next_total_minor"`
	Currency  money.Currency     `db:"currency"`
	IsEnding  bool               `db:"is_ending"` // it has no next period
}

// Moves puts those that are next to renew first.
func (l *Ledger) Moves(ctx context.Context, f MoveFilter) (moves []MoveInHand, err error) {
	err = l.Read(ctx, func(tx *sqlx.Tx) error {
		return tx.Select(&moves, `
			SELECT m.id, h.reason, m.next_total_minor, s.currency, (s.cancel_at <= s.next_billing_date) IS TRUE AS is_ending
			FROM moves m
			JOIN holds h ON h.account_id = m.id
			JOIN subscriptions s ON s.id = m.id
			WHERE h.reason = ANY ($1)
				AND ($2::text[] IS NULL AND $3::text[] IS NULL OR s.id = ANY ($2) OR s.customer = ANY ($3))
			ORDER BY m.period_end, m.id`,
			pq.Array(f.Holds), pq.StringArray(f.Subscriptions), pq.StringArray(f.Customers))
	})
	return moves, err
}

// MovesToCheck returns those of the accounts, or of all if among is nil, that a run is to read at Stripe: the ones
// whose period has ended there, or else up to limit of the others.
func (r *Run) MovesToCheck(
	ctx context.Context, asOf time.Time, among []string, periodEnded bool, limit int,
) ([]string, error) {
	return r.selectIDs(ctx, `
		SELECT id
		FROM moves
		WHERE check_at <= $1 AND (period_end <= $1) = $2 AND ($3::text[] IS NULL OR id = ANY ($3))
		ORDER BY check_at, id
		LIMIT nullif($4, 0)`, asOf, periodEnded, pq.StringArray(among), limit)
}

// ErrMoveOvertaken means that nothing was recorded, and that the subscriptions are to be read again.
var ErrMoveOvertaken = errors.New("a subscription was added or edited in biller while it was read at Stripe")

// RecordMoves adds or edits subscriptions, with their customers and their holds, in one commit. So none is ever in the
// ledger without its hold. The price list has to have what they name.
func (r *Run) RecordMoves(ctx context.Context, updates []*move.Update, pass billing.Pass) error {
	byID := map[string]*move.Update{}
	w := Work{Pass: pass}
	var records []*move.Record
	for _, u := range updates {
		byID[u.Record.ID] = u
		records = append(records, &u.Record)
		w.Accounts = append(w.Accounts, u.Record.ID)
		w.Reach.Catalog = append(w.Reach.Catalog, u.Follow.Terms)
	}
	return refuseIfInvalid(r.commit(ctx, func(tx *sqlx.Tx) error {
		if err := storeDetails(tx, updates); err != nil {
			return err
		}
		if err := addMoving(tx, updates); err != nil {
			return err
		}
		if err := r.followStripe(tx, w, byID); err != nil {
			return err
		}
		replace := moveColumns.Except("id").Join(func(c table.Column) string { return c.Name + " = excluded." + c.Name })
		return moveColumns.Insert(tx, "moves", `ON CONFLICT (id) DO UPDATE SET `+replace, records)
	}))
}

// followStripe takes a second turn for an account that first had a period to skip.
func (r *Run) followStripe(tx *sqlx.Tx, w Work, updates map[string]*move.Update) error {
	var again []string
	w.Apply = func(a *billing.Account) error {
		u := updates[a.ID]
		if u.Was.Terms.ID != "" && (a.Terms != u.Was.Terms || a.MoveHold() != u.Was.Hold) {
			return ErrMoveOvertaken
		}
		if !slices.Contains(again, a.ID) && u.Follow.SkipStripesPeriods(a, w.Pass.AsOf) {
			again = append(again, a.ID)
			return nil
		}
		_, err := a.Apply(u.Follow, "", w.Pass.AsOf)
		return err
	}
	if err := w.begin(tx); err != nil {
		return err
	}
	if err := r.editPage(tx, &w, w.Accounts); err != nil || again == nil {
		return err
	}
	return r.editPage(tx, &w, again)
}

func addMoving(tx *sqlx.Tx, updates []*move.Update) error {
	var added []*pricing.Terms
	for _, u := range updates {
		if u.Was.Terms.ID == "" {
			added = append(added, &u.Follow.Terms)
		}
	}
	err := table.Terms.InsertAs(tx, "subscriptions", stagedValue, added)
	if sqlState(err) == "23505" {
		return ErrMoveOvertaken
	}
	return err
}

func storeDetails(tx *sqlx.Tx, updates []*move.Update) error {
	wanted := map[string]pricing.Buyer{}
	var ids []string
	for _, u := range updates {
		// A new subscription only fills blanks, so it gives way to one that has found the details changed at Stripe.
		_, isTaken := wanted[u.Follow.Terms.Customer]
		if u.Buyer != nil && (!isTaken || u.Was.Terms.ID != "") {
			wanted[u.Follow.Terms.Customer] = *u.Buyer
			ids = append(ids, u.Follow.Terms.Customer)
		}
	}
	stored, err := readCustomers(tx, ids, true)
	if err != nil {
		return err
	}
	var added, changed []Customer
	for id, buyer := range wanted {
		switch was, exists := stored[id]; {
		case was == buyer:
		case exists:
			changed = append(changed, Customer{id, buyer})
		default:
			added = append(added, Customer{id, buyer})
		}
	}
	if err := insertCustomers(tx, added); err != nil {
		return err
	}
	return updateCustomers(tx, changed)
}
