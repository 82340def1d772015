package books

import (
	"cmp"
	"sync"

	"github.com/jmoiron/sqlx"
)

// Pass reads something from the snapshot that it is given, and from no other.
type Pass func(*Snapshot) error

// SideBySide makes the passes, beginning in their order, on two connections. Both see the same rows.
//
// It never waits for the second, and does not mind being refused it: a pooler may have no other, a role may be
// allowed no other, and another replica cannot share this one's snapshot. The passes are then made one by one.
func (s *Snapshot) SideBySide(passes ...Pass) error {
	var exported string
	if err := s.tx.Get(&exported, `SELECT pg_export_snapshot()`); err != nil {
		return err
	}
	q := newPassQueue(passes)
	if len(passes) > 1 {
		go func() { _ = s.join(exported, q) }()
	}
	q.work(s)
	q.unfinished.Wait()
	return q.err
}

// join works on the queue from another connection. Its error is only ever that it could not begin.
func (s *Snapshot) join(exported string, q *passQueue) error {
	return s.readExported(exported, func(tx *sqlx.Tx) error {
		if _, err := tx.Exec(forLargeBooks); err != nil {
			return err
		}
		beside := *s
		beside.tx = tx
		q.work(&beside)
		return nil
	})
}

// passQueue hands each pass out once. After the first error the rest are dropped.
type passQueue struct {
	waiting    chan Pass
	unfinished sync.WaitGroup

	mu  sync.Mutex
	err error
}

func newPassQueue(passes []Pass) *passQueue {
	q := &passQueue{waiting: make(chan Pass, len(passes))}
	q.unfinished.Add(len(passes))
	for _, pass := range passes {
		q.waiting <- pass
	}
	close(q.waiting)
	return q
}

func (q *passQueue) work(s *Snapshot) {
	for pass := range q.waiting {
		if q.note(nil) == nil {
			_ = q.note(pass(s))
		}
		q.unfinished.Done()
	}
}

// note keeps the first error, and returns it.
func (q *passQueue) note(err error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.err = cmp.Or(q.err, err)
	return q.err
}
