package stripeclient

import (
	"cmp"
	"context"
	"slices"
	"time"
)

const (
	pageLimit     = 100 // Stripe's most
	pagesInFlight = 20  // fills the rate limit at up to 0.8 s a page
	pagesPerSlice = 8
	pagesToJudge  = 3 // a shorter list is not worth the reads that empty slices would cost
	fanOut        = 8
	maxSlices     = 4096
)

// listing is a walk over the objects of an endpoint that were created in [from, to). A zero bound is open.
type listing struct {
	endpoint endpoint
	from, to time.Time
	customer string
	expand   []string
	now      time.Time // for an open end: see exchange.date
}

// listed is an object of a list.
type listed interface {
	position() (id string, created int64)
}

type listParams struct {
	Limit         int      `form:"limit"`
	From          int64    `form:"created[gte]"`
	To            int64    `form:"created[lt]"`
	Customer      string   `form:"customer"`
	StartingAfter string   `form:"starting_after"`
	Expand        []string `form:"expand"`
}

type pageJSON[T listed] struct {
	Data    []T   `json:"data"`
	HasMore *bool `json:"has_more"`
}

// valid keeps a proxy's `200 {}` from passing for an empty list.
func (p *pageJSON[T]) valid() bool {
	return p.Data != nil && p.HasMore != nil && (len(p.Data) > 0 || !*p.HasMore)
}

// slice is a range of seconds that one pager works through, newest first.
type slice struct {
	from, to int64
	after    string
	pages    int
	newest   int64 // where the pages began by which its density is next judged
	scout    bool  // it is all that a split left over, and nothing is known of it
	busy     bool
}

type fetched[T listed] struct {
	slice *slice
	page  pageJSON[T]
	date  time.Time
	err   error
}

// walk lists in slices of time, several at once and the oldest first. visit is called for one page at
// a time, with the time before which the listing is complete. It is done only if it returns nil.
func walk[T listed](ctx context.Context, c *Client, l listing, visit func(page []T, through time.Time) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	open := []*slice{{from: unix(l.from), to: unix(l.to)}}
	results := make(chan fetched[T], pagesInFlight)
	end, first := unix(l.to), true
	for busy := 0; len(open) > 0; busy-- {
		for _, s := range open {
			if !s.busy && busy < pagesInFlight {
				s.busy, busy = true, busy+1
				go func() { results <- fetch[T](ctx, c, l, s) }()
			}
		}
		r := <-results
		if r.err != nil {
			return r.err
		}
		if first && end == 0 {
			end = r.horizon()
		}
		first = false
		open = r.advance(open)

		through := end
		if len(open) > 0 {
			through = min(end, open[0].from)
		}
		if err := visit(r.page.Data, time.Unix(through, 0)); err != nil {
			return err
		}
	}
	return nil
}

func unix(t time.Time) int64 { return max(0, t.Unix()) }

func fetch[T listed](ctx context.Context, c *Client, l listing, s *slice) fetched[T] {
	r := fetched[T]{slice: s}
	call := &call{endpoint: l.endpoint, reply: &r.page, params: &listParams{pageLimit, s.from, s.to, l.customer, s.after, l.expand}}
	r.err = c.do(ctx, call)
	r.date = call.last.date(l.now)
	return r
}

// horizon is a time that Stripe's clock had reached when it served the first page.
func (r *fetched[T]) horizon() int64 {
	if len(r.page.Data) == 0 {
		return unix(r.date)
	}
	_, newest := r.page.Data[0].position()
	return max(newest, unix(r.date))
}

// advance moves the page's slice on, and returns the slices that are still open, oldest first.
func (r *fetched[T]) advance(open []*slice) []*slice {
	s := r.slice
	if !*r.page.HasMore {
		return slices.DeleteFunc(open, func(o *slice) bool { return o == s })
	}
	last, oldest := r.page.Data[len(r.page.Data)-1].position()
	if s.pages%pagesToJudge == 0 {
		_, s.newest = r.page.Data[0].position()
	}
	s.after, s.pages, s.busy = last, s.pages+1, false
	switch {
	case len(open) > maxSlices:
	case s.scout && s.pages == 1:
		// Counted from the slice's own end, this takes in any gap between two runs. The pace within
		// a run would give slices that all fall into the next gap.
		open = append(open, s.split(oldest, (s.to-oldest)*pagesPerSlice, fanOut)...)
	case s.pages%pagesToJudge == 0:
		open = append(open, s.split(oldest, max(1, (s.newest-oldest)*pagesPerSlice/pagesToJudge), 0)...)
	}
	slices.SortFunc(open, func(a, b *slice) int { return cmp.Compare(a.from, b.from) })
	return open
}

// split keeps the next width seconds for s, and hands the rest to up to n new slices of that width and a scout.
func (s *slice) split(reached, width int64, n int) []*slice {
	floor, cut := s.from, reached+1-width
	if cut-floor < (width+1)/2 {
		return nil
	}
	s.from = cut
	var parts []*slice
	for ; len(parts) < n && cut-width > floor; cut -= width {
		parts = append(parts, &slice{from: cut - width, to: cut})
	}
	return append(parts, &slice{from: floor, to: cut, scout: true})
}
