package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"biller/internal/billing"
	"biller/internal/stripesim"
)

// These are the payment methods that Stripe charges only when the confirm names their mandate.

const mandatedPrefix = "pm_mandated_"

func (d dice) mandatedMethod() string {
	return fmt.Sprintf("%s%s_%d", mandatedPrefix, pick(d, "card", "debit"), d.Uint32())
}

// mandateOf is empty for a method that needs no mandate.
func mandateOf(method string) string {
	if name, found := strings.CutPrefix(method, mandatedPrefix); found {
		return "mandate_" + name
	}
	return ""
}

// signMandate has Stripe ask for a method's mandate from now on, if it is one that needs it.
func (s *simulation) signMandate(method string) {
	m := stripesim.Method{Mandate: mandateOf(method)}
	if m.Mandate == "" {
		return
	}
	if strings.Contains(method, "debit") {
		m.Type = stripesim.ACSS
		m.Processing = 3 * 24 * time.Hour
	}
	s.Sim.SetMethod(method, m)
}

// changeMethod uses the command, which has to drop the old method's mandate without being told to.
func (s *simulation) changeMethod(sub *subscription, method string) {
	s.signMandate(method)
	var edit billing.Change
	edit.PaymentMethod = &method
	if mandate := mandateOf(method); mandate != "" {
		edit.Mandate = &mandate
	}
	s.setByCommand(sub, edit, nil, func(t *terms) { t.method = method })
}

// checkMandate wants each confirm to name the mandate of its own method, and no other. Stripe's refusal would not
// fail the test, since everyone gets a card that pays in the end.
func (n *network) checkMandate(r stripesim.Request) {
	method := r.Params.Get("payment_method")
	mandate := r.Params.Get("mandate")
	if r.Endpoint == stripesim.Confirm && mandate != mandateOf(method) {
		about := stripesim.Payment{Metadata: r.Metadata}
		n.t.Errorf("%s %s: %s was sent with the mandate %q", about.Owner(), about.Invoice(), method, mandate)
	}
}

func (s *simulation) countMandates(rows []row, attempts []stripesim.Payment) {
	for _, p := range attempts {
		if p.Status != stripesim.Succeeded || mandateOf(p.Method) == "" {
			continue
		}
		s.tally["payments under a mandate"]++
		if slices.ContainsFunc(rows, func(r row) bool { return r.Adopted == p.Intent }) {
			s.tally["payments under a mandate adopted"]++
		}
	}
}
