package stripeclient

import (
	"cmp"
	"context"
	"errors"
	"time"
)

type accountJSON struct {
	ID string `json:"id"`
}

func (a *accountJSON) valid() bool { return a.ID != "" }

// Account returns the ID of the key's account, and the earlier of Stripe's time and now.
func (c *Client) Account(ctx context.Context, now time.Time) (id string, at time.Time, err error) {
	reply := &accountJSON{}
	call := &call{endpoint: readAccount, reply: reply}
	if err := c.do(ctx, call); err != nil {
		return "", at, err
	}
	at = call.last.date(now)
	if at.IsZero() {
		at = now
	}
	id = c.clean(reply.ID)
	if c.config.Key.isFromStripe() {
		c.account.Store(id)
	}
	return id, at, nil
}

// KnownAccount is the key's account if a client of the same pool has asked for it, and otherwise empty.
// It is always empty for a proxy's key, since the proxy can be given another account's at any time.
func (c *Client) KnownAccount() string {
	id, _ := c.account.Load().(string)
	return id
}

type customerJSON struct {
	ID              string `json:"id"`
	Deleted         bool   `json:"deleted"`
	DefaultSource   string `json:"default_source"`
	InvoiceSettings struct {
		DefaultPaymentMethod string `json:"default_payment_method"`
	} `json:"invoice_settings"`
}

func (c *customerJSON) valid() bool { return c.ID != "" }

// DefaultMethod is the payment method that a customer has chosen, if any. An intent does not fall back on it by itself.
func (c *Client) DefaultMethod(ctx context.Context, customer string) (method string, exists bool, err error) {
	reply := &customerJSON{}
	err = c.do(ctx, &call{endpoint: readCustomer, id: customer, reply: reply})
	switch {
	case isMissing(err), err == nil && reply.Deleted:
		return "", false, nil
	case err != nil:
		return "", false, err
	}
	return c.clean(cmp.Or(reply.InvoiceSettings.DefaultPaymentMethod, reply.DefaultSource)), true, nil
}

func isMissing(err error) bool {
	var f *Failure
	return errors.As(err, &f) && f.Missing()
}
