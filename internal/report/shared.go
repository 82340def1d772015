package report

import (
	"sync"

	"biller/ledger/books"
)

// shared is a sum that several tables, or several formats, read. It is worked out once, by whoever asks first.
type shared[T any] struct {
	read  func(*books.Snapshot) (T, error)
	once  sync.Once
	value T
	err   error
}

func (s *shared[T]) from(snapshot *books.Snapshot) (T, error) {
	s.once.Do(func() { s.value, s.err = s.read(snapshot) })
	return s.value, s.err
}

func (s *shared[T]) pass(snapshot *books.Snapshot) error {
	_, err := s.from(snapshot)
	return err
}

type sharedSums struct {
	periods     shared[*periodTally]
	declines    shared[[]books.Declines]
	collections shared[[]books.Collections]
	activity    shared[[]books.Activity]
	transfers   shared[map[dayIn]bankDay]
}

func (r *Report) newSharedSums() *sharedSums {
	s := &sharedSums{}
	s.periods.read = r.tallyPeriods
	s.declines.read = (*books.Snapshot).Declines
	s.collections.read = (*books.Snapshot).Collections
	s.activity.read = (*books.Snapshot).Activity
	s.transfers.read = sumTransfers
	return s
}

// passes work all the sums out ahead of the tables, the slowest first.
func (s *sharedSums) passes() []books.Pass {
	return []books.Pass{s.periods.pass, s.declines.pass, s.collections.pass, s.activity.pass, s.transfers.pass}
}

func (r *Report) periods() (*periodTally, error)      { return r.sums.periods.from(r.snapshot) }
func (r *Report) declines() ([]books.Declines, error) { return r.sums.declines.from(r.snapshot) }
func (r *Report) collections() ([]books.Collections, error) {
	return r.sums.collections.from(r.snapshot)
}
func (r *Report) activity() ([]books.Activity, error)   { return r.sums.activity.from(r.snapshot) }
func (r *Report) transfers() (map[dayIn]bankDay, error) { return r.sums.transfers.from(r.snapshot) }
