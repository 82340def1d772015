package httpapi

import (
	"context"
	"fmt"

	"biller/ledger/books"
)

type eventQuery struct {
	Paging
	Subscription string   `query:"subscription"`
	Customer     string   `query:"customer"`
	Type         []string `query:"type" doc:"Any of these, such as period.paid."`
}

// EventList is a page of events. It always has a cursor, from which to ask for later ones.
type EventList struct {
	Events []books.Entry `json:"events"`
	More
}

func (c *call) listEvents(ctx context.Context, in *eventQuery) (*reply[EventList], error) {
	var after books.Cursor
	if err := after.UnmarshalText([]byte(in.After)); err != nil {
		return nil, errBadCursor
	}
	after, err := c.books.Locate(ctx, after)
	if err != nil {
		return nil, err
	}
	// This is called only after a second or two. To wait longer would keep other reads from their turn.
	horizon, err := c.books.Horizon(ctx, after, func(pids []int64) error {
		return fmt.Errorf("a transaction that may hold an earlier event is still open (processes %v)", pids)
	})
	if err != nil {
		return nil, err
	}
	filter := books.EventFilter{Subscriptions: only(in.Subscription), Customers: only(in.Customer)}
	if len(in.Type) > 0 {
		filter.Types = in.Type
	}
	rows, err := c.books.Events(ctx, after, horizon, filter, in.toRead())
	if len(rows) > in.Limit {
		page := rows[:in.Limit]
		return replyWith(EventList{page, More{true, page[in.Limit-1].Cursor.String()}}), err
	}
	return replyWith(EventList{append([]books.Entry{}, rows...), More{false, horizon.String()}}), err
}
