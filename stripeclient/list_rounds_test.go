package stripeclient

import (
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"testing"
)

// stamp is an object that is known by its place in the history.
type stamp struct {
	place   int
	created int64
}

func (s stamp) position() (id string, created int64) { return strconv.Itoa(s.place), s.created }

// walkInRounds lists a history as walk does, if every page took equally long.
func walkInRounds(t *testing.T, history []int64, from, to int64) (rounds, requests int) {
	seen := make([]int, len(history))
	for open := []*slice{{from: from, to: to}}; len(open) > 0; rounds++ {
		for _, s := range slices.Clone(open[:min(len(open), pagesInFlight)]) {
			at := func(second int64) int {
				return sort.Search(len(history), func(i int) bool { return history[i] >= second })
			}
			low, next := at(s.from), at(s.to)
			if s.after != "" {
				next, _ = strconv.Atoi(s.after)
			}
			r := fetched[stamp]{slice: s}
			for ; next > low && len(r.page.Data) < pageLimit; next-- {
				r.page.Data = append(r.page.Data, stamp{next - 1, history[next-1]})
				seen[next-1]++
			}
			r.page.HasMore = new(next > low)
			open, requests = r.advance(open), requests+1
		}
	}
	if i := slices.IndexFunc(seen, func(n int) bool { return n != 1 }); i >= 0 {
		t.Fatalf("the object made at %d was listed %d times", history[i], seen[i])
	}
	return rounds, requests
}

func TestListingIsParallelAndWastesFewReadsHoweverPaymentsAreSpread(t *testing.T) {
	const objects, start, month = 100_000, 1_800_000_000, 31 * 86400
	const sequential = objects / pageLimit
	random := rand.New(rand.NewPCG(1, 2))
	runs := func(n, perSecond int) func(int) int64 {
		each := objects/n + 1
		return func(i int) int64 { return int64(i/each*(month/n) + i%each/perSecond) }
	}
	for name, created := range map[string]func(i int) int64{
		"one run":             runs(1, 25),
		"one very fast run":   runs(1, 2000),
		"a run a week":        runs(4, 25),
		"a run a day":         runs(31, 25),
		"four runs a day":     runs(124, 25),
		"eight runs a day":    runs(248, 25),
		"a run an hour":       runs(744, 25),
		"at random":           func(int) int64 { return random.Int64N(month) },
		"in batches":          func(i int) int64 { return int64(i / 256 * 10) },
		"a run and a dribble": func(i int) int64 { return []int64{random.Int64N(month), 86400 + int64(i/25)}[min(i%20, 1)] },
	} {
		history := make([]int64, objects)
		for i := range history {
			history[i] = start + created(i)
		}
		slices.Sort(history)
		rounds, requests := walkInRounds(t, history, start-month, start+2*month)
		if rounds > sequential/10 || requests > sequential*7/5 {
			t.Errorf("%s takes %d rounds and %d requests, where one pager takes %d", name, rounds, requests, sequential)
		}
	}
}
