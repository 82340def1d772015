package httpapi

import (
	"context"

	"biller/ledger/books"
)

func (c *call) getEntitlement(ctx context.Context, in *Named) (*reply[books.Entitlement], error) {
	e, err := c.books.Entitlement(ctx, in.ID)
	return replyWith(e), err
}

// EntitlementList is a page of entitlements.
type EntitlementList struct {
	Entitlements []books.Entitlement `json:"entitlements"`
	More
}

func entitlementList(p Paging, rows []books.Entitlement) EntitlementList {
	page, more := cut(p, rows, func(e books.Entitlement) string { return e.Subscription })
	return EntitlementList{page, more}
}

func (c *call) listEntitlements(ctx context.Context, in *Paging) (*reply[EntitlementList], error) {
	after, err := in.lastID()
	if err != nil {
		return nil, err
	}
	rows, err := c.books.Entitlements(ctx, after, in.toRead())
	return replyWith(entitlementList(*in, rows)), err
}

// CustomerEntitlements are those of one customer. A customer that the ledger does not know has none.
type CustomerEntitlements struct {
	Customer string `json:"customer"`
	Entitled bool   `json:"entitled" doc:"Any of the subscriptions is, on this page or another."`
	EntitlementList
}

type customerEntitlementsQuery struct {
	Named
	Paging
}

func (c *call) getCustomerEntitlements(
	ctx context.Context, in *customerEntitlementsQuery,
) (*reply[CustomerEntitlements], error) {
	after, err := in.lastID()
	if err != nil {
		return nil, err
	}
	rows, entitled, err := c.books.CustomerEntitlements(ctx, in.ID, after, in.toRead())
	return replyWith(CustomerEntitlements{in.ID, entitled, entitlementList(in.Paging, rows)}), err
}
