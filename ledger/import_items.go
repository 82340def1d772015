package ledger

import (
	"errors"

	"biller/internal/pricing"
)

// checkItems refuses the rows of a page whose items or coupon do not fit the price list. The schema's trigger does
// too, but could name only the first. The connection must be free: no page may be on its way.
func (im *staging) checkItems(page []*stagedRow) error {
	names := newCatalogNames()
	var written []*stagedRow
	for _, s := range page {
		isWritten := !s.LeftOut && (s.Seen == 0 || s.Changes != "")
		if isWritten && (s.Items != "" || s.Coupon != "") {
			names.add(s.Items, s.Coupon)
			written = append(written, s)
		}
	}
	catalog, err := names.read(im.tx)
	if err != nil {
		return err
	}
	for _, s := range written {
		if wrong, ok := errors.AsType[*pricing.FieldError](catalog.Check(&s.Terms)); ok {
			im.refuse(s, wrong.Column, "%s", wrong.Problem)
		}
	}
	return nil
}
