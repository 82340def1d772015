package ledger

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/lib/pq"

	"biller/internal/billing"
)

// faults are the accounts that a run has set aside, because of an error that concerns each alone. Nothing more is
// sent or written for them, so each stays as a crash would have left it, and the next run tries it again.
type faults struct {
	mu    sync.Mutex
	ids   map[string]bool
	first billing.Fault
}

// SetAside keeps an account out of the rest of the run.
func (r *Run) SetAside(fault billing.Fault) {
	r.faults.mu.Lock()
	defer r.faults.mu.Unlock()
	if r.faults.ids == nil {
		r.faults.ids = map[string]bool{}
		r.faults.first = fault
	}
	if !r.faults.ids[fault.AccountID] {
		r.faults.ids[fault.AccountID] = true
		r.ObserveFault(fault)
	}
}

// Faults returns how many accounts have been set aside, and the first of them.
func (r *Run) Faults() (n int, first billing.Fault) {
	r.faults.mu.Lock()
	defer r.faults.mu.Unlock()
	return len(r.faults.ids), r.faults.first
}

// without drops the accounts that have been set aside.
func (f *faults) without(ids []string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(ids, func(id string) bool { return f.ids[id] })
}

// Abandon sets aside a claimed account that can no longer be trusted. Its claim ends with the run.
func (r *Run) Abandon(a *Account, cause error) {
	a.abandoned = true
	a.Fail()
	r.SetAside(billing.NewFault(a.ID, cause))
}

// errPanic marks a panic in the rules.
var errPanic = errors.New("panic")

// catchPanic calls fn, and returns a panic as an error.
func catchPanic(fn func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanic, p, debug.Stack())
		}
	}()
	return fn()
}

// isAboutRows reports whether an error comes of what some row holds, and not of the state of the database.
// The transaction has then been rolled back for certain.
func isAboutRows(err error) bool {
	if pqErr, ok := errors.AsType[*pq.Error](err); ok {
		switch pqErr.Code.Class() {
		case "21", "22", "23", "54", "P0": // cardinality, bad data, a constraint, too large, raised by a trigger
			return true
		}
		return pqErr.Code == "0A000" && strings.HasPrefix(pqErr.Routine, "numeric") // an infinity that is cast
	}
	return errors.Is(err, errPanic) || errors.Is(err, errChangedWhileBilled) || isScanError(err)
}

// isScanError reports whether a value did not fit its field. database/sql has no type for that error.
func isScanError(err error) bool {
	return err != nil && strings.Contains(err.Error(), "sql: Scan error")
}

// IsUnstorableText reports whether the database refused a caller's text, for a NUL or for bytes that are not UTF-8.
func IsUnstorableText(err error) bool { return sqlState(err) == "22021" || sqlState(err) == "22P05" }
