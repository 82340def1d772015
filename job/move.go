package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/internal/move"
	"biller/internal/pricing"
	"biller/keys"
	"biller/ledger"
	"biller/stripeclient"
)

// Move is one step of a move from Stripe Billing. Each step is safe to repeat, overlap or kill.
type Move struct {
	Purpose move.Purpose
	DryRun  bool

	// These narrow it. Prices is only for an import.
	Subscriptions, Customers, Prices []string
	Limit                            int // subscriptions at most; 0 is no limit

	AllowLookalikes bool

	// Agree, if set, is shown the next invoices that are to change hands, before Stripe is told anything.
	Agree func(billing.Sum) error
}

// MoveResult is what became of each subscription.
type MoveResult struct {
	Outcomes      map[move.Outcome]billing.Sum `json:"outcomes"` // with biller's next invoices, where it bills them
	TaxRates      []pricing.TaxRate            `json:"tax_rates_added"`
	Subscriptions []*MovedSubscription         `json:"-"` // by ID
}

// MovedSubscription has the two next invoices if they were compared this time.
type MovedSubscription struct {
	ID      string       `json:"id"`
	Outcome move.Outcome `json:"outcome"`
	*move.Obstacle
	InBiller *move.Quote `json:"biller,omitempty"`
	AtStripe *move.Quote `json:"stripe,omitempty"`
}

// Command names the step in the ledger's runs.
func (mv *Move) Command() string {
	flags := map[move.Purpose]string{move.ToTakeOver: " --take-over", move.ToGiveBack: " --give-back"}
	return billing.FollowStripe{}.Command() + flags[mv.Purpose]
}

// moving is one Move on its way.
type moving struct {
	*mover
	*Move
	*MoveResult

	mu    sync.Mutex
	total int // zero while it is not known
}

// MoveFromStripe carries out a step. The result says what was done even if there is an error.
func (j *Job) MoveFromStripe(ctx context.Context, mv Move) (*MoveResult, error) {
	result := &MoveResult{Outcomes: map[move.Outcome]billing.Sum{}, TaxRates: []pricing.TaxRate{}}
	ids, err := j.agreeOnMoves(ctx, &mv)
	if err != nil {
		return result, err
	}
	work := func(ctx context.Context, s *session) error {
		m := &moving{Move: &mv, MoveResult: result, total: len(ids)}
		m.mover = &mover{
			session: s, purpose: mv.Purpose, dryRun: mv.DryRun, allowLookalikes: mv.AllowLookalikes, report: m.note,
		}
		if mv.Purpose == move.ToImport {
			return cmp.Or(m.importAll(ctx), result.err())
		}
		return cmp.Or(m.handOver(ctx, ids), result.err())
	}
	p := purpose{command: mv.Command(), scope: Scope{mv.Subscriptions, mv.Customers, mv.Limit}.String(), summary: result}
	if mv.Purpose != move.ToImport {
		p.access = stripeclient.HandOver
	}
	if mv.DryRun {
		err = j.onlyReading(ctx, work)
	} else {
		err = j.inSession(ctx, p, work)
	}
	slices.SortFunc(result.Subscriptions, func(a, b *MovedSubscription) int { return cmp.Compare(a.ID, b.ID) })
	return result, err
}

// onlyReading is inSession for work that writes nothing, here or at Stripe.
func (j *Job) onlyReading(ctx context.Context, work func(context.Context, *session) error) (err error) {
	s := &session{Job: j, asOf: j.Ledger.Now(), log: j.Log}
	s.stripe, err = stripeclient.New(j.Stripe, stripeclient.Read)
	if err != nil {
		return err
	}
	defer s.stripe.Close()
	if _, err := s.identify(ctx, stripeclient.Read); err != nil {
		return err
	}
	return work(ctx, s)
}

// agreeOnMoves returns the subscriptions that a take-over or a give-back is for. Each also goes over those that
// seem done, since a crash or a restore may have left the ledger behind Stripe.
func (j *Job) agreeOnMoves(ctx context.Context, mv *Move) (ids []string, err error) {
	if mv.Purpose == move.ToImport {
		return nil, nil
	}
	filter := ledger.MoveFilter{Holds: billing.MoveHolds, Subscriptions: mv.Subscriptions, Customers: mv.Customers}
	moves, err := j.Ledger.Moves(ctx, filter)
	if err != nil {
		return nil, err
	}
	if err := mv.checkImported(moves); err != nil {
		return nil, err
	}
	toChange := billing.HoldAtStripe
	if mv.Purpose == move.ToGiveBack {
		toChange = billing.HoldTakenOver
	}
	sum := billing.Sum{Amounts: money.Totals{}}
	var seemDone []string
	for _, m := range moves {
		switch {
		case m.Hold != toChange, m.IsEnding && mv.Purpose == move.ToTakeOver:
			seemDone = append(seemDone, m.ID)
		case mv.Limit == 0 || sum.Count < mv.Limit:
			sum.Add(m.Currency, m.NextTotal)
			ids = append(ids, m.ID)
		}
	}
	if mv.Limit == 0 {
		ids = append(ids, seemDone...)
	}
	if mv.Agree != nil {
		err = mv.Agree(sum)
	}
	return ids, err
}

func (mv *Move) checkImported(moves []ledger.MoveInHand) error {
	const why = "it has not been imported with `biller import --from-stripe`, or Stripe has ended it"
	found := map[string]bool{}
	for _, m := range moves {
		found[m.ID] = true
	}
	for _, id := range mv.Subscriptions {
		if !found[id] {
			return billing.RefuseAs(billing.ErrNotFound, "subscription %q does not wait for Stripe Billing: %s", id, why)
		}
	}
	if len(moves) == 0 {
		return billing.RefuseAs(billing.ErrNotFound, "no such subscription waits for Stripe Billing: %s", why)
	}
	return nil
}

// handOver takes nothing over while billing is halted, as it is in a copy of the ledger: nobody would bill.
func (m *moving) handOver(ctx context.Context, ids []string) error {
	if m.DryRun {
		return m.settleAll(ctx, ids)
	}
	for _, probe := range stripeclient.HandOverProbes {
		if f := m.stripe.Probe(ctx, probe, keys.Key(move.KeyPrefix+rand.Text())).Failure; f != nil && f.Forbids() {
			return billing.RefuseAs(billing.ErrSetting, "STRIPE_API_KEY needs %q: %s", probe.Permission, f.Error())
		}
	}
	if m.Purpose == move.ToTakeOver {
		ctx = m.charging
	}
	return causeOr(ctx, m.settleAll(ctx, ids))
}

var errLimitReached = errors.New("the limit is reached")

func (m *moving) importAll(ctx context.Context) error {
	if err := m.addTaxRates(ctx); err != nil {
		return fmt.Errorf("add Stripe's tax rates: %w", err)
	}
	named := m.Move.Subscriptions
	if m.Limit > 0 {
		named = named[:min(len(named), m.Limit)]
	}
	if err := m.settleAll(ctx, named); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(batchesInFlight)
	seen := map[string]bool{} // a customer's list and a price's can overlap
	for _, id := range named {
		seen[id] = true
	}
	taken := len(named)
	visit := func(page []*move.Subscription) error {
		var cases []*move.Case
		for _, s := range page {
			isPast := s.HasEnded() && !s.IsMarkedBy(m.state.Namespace)
			if !isPast && !seen[s.ID] && (m.Limit == 0 || taken < m.Limit) {
				seen[s.ID] = true
				taken++
				cases = append(cases, m.newCase(s.ID, s))
			}
		}
		group.Go(func() error { return Safely(func() error { return m.settle(ctx, nil, cases) }) })
		if m.Limit > 0 && taken == m.Limit {
			return errLimitReached
		}
		return context.Cause(ctx)
	}
	err := m.list(ctx, visit)
	if errors.Is(err, errLimitReached) {
		err = nil
	}
	return cmp.Or(group.Wait(), err)
}

// list goes through each customer's and each price's subscriptions, or through all if nothing is named.
func (m *moving) list(ctx context.Context, visit func([]*move.Subscription) error) error {
	type query struct{ customer, price string }
	var queries []query
	for _, customer := range m.Customers {
		queries = append(queries, query{customer: customer})
	}
	for _, price := range m.Prices {
		queries = append(queries, query{price: price})
	}
	if queries == nil && m.Move.Subscriptions == nil {
		queries = []query{{}}
	}
	for _, q := range queries {
		err := m.stripe.Subscriptions(ctx, q.customer, q.price, visit)
		if message, isRejection := stripeclient.Rejection(err); isRejection {
			return billing.Refuse("%s", message)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (m *moving) addTaxRates(ctx context.Context) error {
	may, err := m.Ledger.MayTakeTaxRates(ctx)
	if err != nil || !may {
		return err
	}
	rates, err := m.stripe.TaxRates(ctx)
	if err != nil {
		return err
	}
	// From the day before, so that they hold today in any zone of the books.
	m.TaxRates = append(m.TaxRates, move.ExpressTaxRates(rates, calendar.DateOf(m.asOf, time.UTC)-1)...)
	if m.DryRun {
		m.newRates = m.TaxRates
		return nil
	}
	_, err = m.run.Apply(ctx, ledger.PriceList{Taxes: pricing.TaxRules{Rates: m.TaxRates}})
	return err
}

func (m *moving) note(d move.Decision) {
	m.mu.Lock()
	defer m.mu.Unlock()
	moved := &MovedSubscription{d.ID, d.Outcome, d.Obstacle, d.InBiller, d.AtStripe}
	m.MoveResult.Subscriptions = append(m.MoveResult.Subscriptions, moved)
	sum := m.Outcomes[d.Outcome]
	if d.Outcome == move.Imported || d.Outcome == move.TakenOver {
		sum.Add(d.Stripe.Currency, d.Update.Record.NextTotal)
	} else {
		sum.Count++
	}
	m.Outcomes[d.Outcome] = sum
	m.progress("reading Stripe Billing", len(m.MoveResult.Subscriptions), m.total)
}

// err is nil if every subscription has one of the two systems to bill it, and was seen to the end.
func (r *MoveResult) err() error {
	if n := r.Outcomes[move.Stuck].Count; n > 0 {
		return NeedsPerson{fmt.Errorf("%d subscriptions are stuck, and need a person", n)}
	}
	if n := r.Outcomes[move.Unfinished].Count; n > 0 {
		return fmt.Errorf("%d subscriptions could not be finished: run the same command again", n)
	}
	return nil
}
