package stripeclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/stripe/stripe-go/v76"

	"biller/internal/move"
)

// What Stripe Billing works out a subscription's next invoice from, and that invoice.
var (
	readPrice         = endpoint{http.MethodGet, "/v1/prices/{id}", Read}
	readCoupon        = endpoint{http.MethodGet, "/v1/coupons/{id}", Read}
	listTaxRates      = endpoint{http.MethodGet, "/v1/tax_rates", Read}
	listInvoices      = endpoint{http.MethodGet, "/v1/invoices", Read}
	readUpcoming      = endpoint{http.MethodGet, "/v1/invoices/upcoming", Read}
	listUpcomingLines = endpoint{http.MethodGet, "/v1/invoices/upcoming/lines", Read}
)

type priceJSON struct{ move.Price }

func (p *priceJSON) valid() bool { return p.ID != "" && p.Currency != "" }

// Price is nil if Stripe has none by that ID, as when an old plan was deleted.
func (c *Client) Price(ctx context.Context, id string) (*move.Price, error) {
	price := &priceJSON{}
	params := &expandParams{[]string{"tiers", "product"}}
	err := c.do(ctx, &call{endpoint: readPrice, id: id, params: params, reply: price})
	if isMissing(err) {
		return nil, nil
	}
	return &price.Price, err
}

type couponJSON struct{ move.Coupon }

func (c *couponJSON) valid() bool { return c.ID != "" }

// Coupon is nil if it has been deleted.
func (c *Client) Coupon(ctx context.Context, id string) (*move.Coupon, error) {
	reply := &couponJSON{}
	err := c.do(ctx, &call{endpoint: readCoupon, id: id, params: &expandParams{[]string{"applies_to"}}, reply: reply})
	if isMissing(err) {
		return nil, nil
	}
	return &reply.Coupon, err
}

type taxRateJSON struct{ move.TaxRate }

func (r *taxRateJSON) position() (id string, created int64) { return r.ID, int64(r.Created) }

// TaxRates lists those that are active.
func (c *Client) TaxRates(ctx context.Context) (rates []*move.TaxRate, err error) {
	l := listing{endpoint: listTaxRates, filter: listFilter{Active: "true"}}
	err = walk(ctx, c, l, func(page []*taxRateJSON, _ time.Time) error {
		for _, r := range page {
			rates = append(rates, &r.TaxRate)
		}
		return nil
	})
	return rates, err
}

type lineJSON struct{ move.Line }

func (l *lineJSON) position() (id string, created int64) { return l.ID, 0 }

// HasInvoice reports whether a subscription has an invoice in any of some statuses.
func (c *Client) HasInvoice(ctx context.Context, subscription string, statuses []string) (bool, error) {
	for _, status := range statuses {
		var page pageJSON[*invoiceJSON]
		params := &listParams{Limit: 1, Filter: listFilter{Status: status, Subscription: subscription}}
		err := c.do(ctx, &call{endpoint: listInvoices, params: params, reply: &page})
		if err != nil || len(page.Data) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

type invoiceJSON struct{ move.Invoice }

func (inv *invoiceJSON) valid() bool { return inv.Currency != "" && inv.Lines.Data != nil }

func (inv *invoiceJSON) position() (id string, created int64) { return "", 0 }

type upcomingParams struct {
	Subscription      string `form:"subscription"`
	CancelAtPeriodEnd *bool  `form:"subscription_cancel_at_period_end"`
	Limit             int    `form:"limit"`
	StartingAfter     string `form:"starting_after"`
}

// maxLinePages is well past the lines that a subscription's items and tiers can come to.
const maxLinePages = 20

// Upcoming is the invoice that Stripe would issue next if the subscription renewed. It is nil if there is none.
func (c *Client) Upcoming(ctx context.Context, s *move.Subscription) (*move.Invoice, error) {
	params := &upcomingParams{Subscription: s.ID}
	if s.AtPeriodEnd {
		params.CancelAtPeriodEnd = stripe.Bool(false)
	}
	reply := &invoiceJSON{}
	err := c.do(ctx, &call{endpoint: readUpcoming, params: params, reply: reply})
	if f, ok := errors.AsType[*Failure](err); ok && f.stripe.Code == stripe.ErrorCodeInvoiceUpcomingNone {
		return nil, nil
	}
	if err == nil && reply.Lines.HasMore {
		reply.Lines.Data, err = c.upcomingLines(ctx, params)
	}
	return &reply.Invoice, err
}

func (c *Client) upcomingLines(ctx context.Context, params *upcomingParams) (lines []move.Line, err error) {
	params.Limit = pageLimit
	for range maxLinePages {
		var page pageJSON[*lineJSON]
		if err := c.do(ctx, &call{endpoint: listUpcomingLines, params: params, reply: &page}); err != nil {
			return nil, err
		}
		for _, line := range page.Data {
			lines = append(lines, line.Line)
			params.StartingAfter = line.ID
		}
		if !*page.HasMore {
			return lines, nil
		}
	}
	return nil, fmt.Errorf("%s: the lines for %s do not end", listUpcomingLines, params.Subscription)
}
