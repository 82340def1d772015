package stripeclient

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Stripe's lists are paged by cursor, so one range of time can be read only a page after another.
// To read a long list faster, walk splits its range into slices and pages through several at once.
const (
	pageLimit     = 100 // the largest page that Stripe serves
	pagesInFlight = 20  // enough to use the whole rate limit while a page takes up to 0.8 s
	pagesPerSlice = 8   // how many pages a split aims to leave in each slice
	// pagesToJudge is how many pages of a slice are read to judge its density before it is split.
	// A shorter list is not worth the reads that empty slices would cost.
	pagesToJudge = 3
	fanOut       = 8 // the most slices of equal width that one split makes
	maxSlices    = 4096
)

// listing is a walk over the objects of an endpoint that were created in [from, to). A zero bound is open.
type listing struct {
	endpoint endpoint
	from, to time.Time
	gap      Gap
	customer string
	filter   listFilter
	expand   []string
	now      time.Time // for an open end: see exchange.date
}

// Gap is a range of time, [From, To), that a listing leaves out. It lies within the listing's own, or is empty.
type Gap struct{ From, To time.Time }

// firstSlices are the parts of the range that lie either side of the gap.
func (l listing) firstSlices() []*slice {
	if unix(l.gap.From) >= unix(l.gap.To) {
		return []*slice{{from: unix(l.from), to: unix(l.to)}}
	}
	before := &slice{from: unix(l.from), to: unix(l.gap.From)}
	after := &slice{from: unix(l.gap.To), to: unix(l.to)}
	if before.from >= before.to {
		return []*slice{after}
	}
	return []*slice{before, after}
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

	Filter listFilter `form:"*"`
}

// listFilter has the parameters that only some lists take.
type listFilter struct {
	Status       string `form:"status"`
	Type         string `form:"type"`
	Active       string `form:"active"`
	Price        string `form:"price"`
	Subscription string `form:"subscription"`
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
	after    string // the cursor: the last ID that was read
	pages    int
	newest   int64 // when the newest object was created, of the pages by which the density is next judged
	scout    bool  // it is the older remainder of a split, and its density is unknown
	busy     bool  // one of its pages is being fetched
}

type fetched[T listed] struct {
	slice *slice
	page  pageJSON[T]
	date  time.Time
	err   error
}

// walk lists in slices of time, several at once and the oldest first. visit is called for one page at
// a time, with the time before which the listing is complete. The whole range has been listed only if walk returns nil.
func walk[T listed](ctx context.Context, c *Client, l listing, visit func(page []T, through time.Time) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	open := l.firstSlices()
	results := make(chan fetched[T], pagesInFlight)
	end := unix(l.to)
	first := true
	busy := 0
	for len(open) > 0 {
		for _, s := range open {
			if !s.busy && busy < pagesInFlight {
				s.busy = true
				busy++
				go func() { results <- fetch[T](ctx, c, l, s) }()
			}
		}
		r := <-results
		busy--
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
	params := &listParams{pageLimit, s.from, s.to, l.customer, s.after, l.expand, l.filter}
	call := &call{endpoint: l.endpoint, reply: &r.page, params: params}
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
	s.after = last
	s.pages++
	s.busy = false
	switch {
	case len(open) > maxSlices: // split no further
	case s.scout && s.pages == 1:
		// The width is measured from the slice's own end, not from its newest object, so that it includes any
		// quiet gap between two billing runs. The density within one run would give slices so narrow that
		// they all fall into the next gap.
		open = append(open, s.split(oldest, (s.to-oldest)*pagesPerSlice, fanOut)...)
	case s.pages%pagesToJudge == 0:
		open = append(open, s.split(oldest, max(1, (s.newest-oldest)*pagesPerSlice/pagesToJudge), 0)...)
	}
	slices.SortFunc(open, func(a, b *slice) int { return cmp.Compare(a.from, b.from) })
	return open
}

// split shortens s to the width seconds that it will read next, going back from reached. It returns the older
// rest as up to n new slices of that width, and a scout for what remains. A rest under half a width stays with s.
func (s *slice) split(reached, width int64, n int) []*slice {
	floor := s.from
	cut := reached + 1 - width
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
