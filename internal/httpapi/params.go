package httpapi

import (
	"encoding/base64"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
)

// The types here are exported because huma reads no embedded type that is not.

// Named is the ID in a path.
type Named struct {
	ID string `path:"id" maxLength:"1024" doc:"Percent-encoded, slashes too."`
}

// Edit is what every request has that changes something.
type Edit struct {
	DryRun bool   `query:"dry_run" doc:"Say what would happen, and change nothing."`
	Reason string `query:"reason" maxLength:"255" doc:"Is recorded with the change."`
}

// Once is an Edit that may owe or move money.
type Once struct {
	Key string `header:"Idempotency-Key" required:"true" maxLength:"255" doc:"The request ID, kept for good."`
	Edit
}

// Paging chooses a page of a list.
type Paging struct {
	After string `query:"after" maxLength:"2048" doc:"The next_cursor of the page before."`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// More says how a list goes on.
type More struct {
	HasMore    bool   `json:"has_more"`
	NextCursor string `json:"next_cursor,omitempty"`
}

var errBadCursor = billing.Refuse("after is not a next_cursor of this list")

// lastID is the ID after which the page begins, or empty for the first page.
func (p Paging) lastID() (string, error) {
	id, err := base64.RawURLEncoding.DecodeString(p.After)
	if err != nil {
		return "", errBadCursor
	}
	return string(id), nil
}

// toRead is one more than the limit, which shows whether the list goes on.
func (p Paging) toRead() int { return p.Limit + 1 }

// cut trims the rows that were read to a page, which is never nil.
func cut[Row any](p Paging, rows []Row, id func(Row) string) ([]Row, More) {
	if len(rows) <= p.Limit {
		return append([]Row{}, rows...), More{}
	}
	rows = rows[:p.Limit]
	return rows, More{true, base64.RawURLEncoding.EncodeToString([]byte(id(rows[p.Limit-1])))}
}

// only is a filter for one value, or none if that is empty.
func only(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

// orEmpty stands in for a body that was left out.
func orEmpty[Body any](body *Body) *Body {
	if body == nil {
		return new(Body)
	}
	return body
}

// major is an amount as the commands take it, so that a request ID means the same at both doors.
func major(amount money.Minor, currency money.Currency) money.Major {
	return money.NewMajor(currency.Decimal(amount))
}

func optionalMajor(amount *money.Minor, currency money.Currency) *money.Major {
	if amount == nil {
		return nil
	}
	return new(major(*amount, currency))
}

// currencyCode is a currency that is checked as it is read.
type currencyCode money.Currency

func (c *currencyCode) UnmarshalText(text []byte) error {
	currency, err := money.ParseCurrency(string(text))
	*c = currencyCode(currency)
	return err
}

// when is a date, or "period-end".
type when billing.When

func (w *when) UnmarshalText(text []byte) error {
	*w = when{PeriodEnd: string(text) == "period-end"}
	if w.PeriodEnd {
		return nil
	}
	day, err := calendar.ParseDate(string(text))
	w.Day = day
	return err
}
