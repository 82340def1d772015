package job

import (
	"context"
	"time"

	"biller/internal/billing"
	"biller/ledger"
)

// idPage bounds the lists of accounts that are kept in memory.
const idPage = 10_000

// recover reads from Stripe what became of the requests whose outcome the ledger does not know, and
// adopts the payments that a restore lost from it. It only reads from Stripe, so it goes on while billing is halted.
//
// If patient, it waits for accounts that another run has claimed. Otherwise it skips them.
func (s *session) recover(ctx context.Context, patient bool) error {
	if err := s.run.TidyUnlinked(s.recording); err != nil {
		return err
	}
	after := ""
	for {
		ids, err := s.run.Doubtful(ctx, s.state.ScannedFrom, after, idPage)
		if err != nil || len(ids) == 0 {
			return err
		}
		after = ids[len(ids)-1]
		if _, err := s.poll(ctx, ids, patient, func(*billing.Account) {}); err != nil {
			return err
		}
	}
}

// poll brings accounts up to date with Stripe, changing nothing there, and returns how many it could not read.
func (s *session) poll(
	ctx context.Context, ids []string, patient bool, ended func(*billing.Account),
) (unread int, err error) {
	return s.processNamed(ctx, ids, s.newPass(billing.ToPoll), patient, ended)
}

// processNamed processes the accounts whether they are due or not, and again any that changed meanwhile.
// It returns how many it could not finish.
func (s *session) processNamed(
	ctx context.Context, ids []string, pass *billing.Pass, patient bool, ended func(*billing.Account),
) (unfinished int, err error) {
	for range maxRounds {
		var changed []string
		note := func(a *billing.Account) {
			switch a.Ending() {
			case billing.Changed:
				changed = append(changed, a.ID)
			case billing.Finished:
				ended(a)
			default:
				unfinished++
			}
		}
		if patient {
			ids, err = s.await(ctx, ids, time.Time{}, pass, note)
			unfinished += len(ids)
		} else {
			err = s.process(ctx, ledger.Named(ids, time.Time{}), pass, note)
		}
		ids = changed
		if err != nil || len(ids) == 0 {
			break
		}
	}
	return unfinished + len(ids), err
}

// await processes the named accounts, waiting for those that others have claimed for as long as it takes a
// dead run's claims to lapse. It returns the ones that it could not claim.
func (s *session) await(
	ctx context.Context, ids []string, dueBy time.Time, pass *billing.Pass, ended func(*billing.Account),
) (busy []string, err error) {
	var deadline time.Time
	for {
		q := ledger.Named(ids, dueBy)
		if err := s.process(ctx, q, pass, ended); err != nil || len(q.Busy) == 0 || !q.Empty() {
			return nil, err
		}
		// A pass that has worked on some accounts may have taken long, and the others may be free by now.
		isStuck := len(q.Busy) == len(ids)
		ids = q.Busy
		if deadline.IsZero() {
			deadline = time.Now().Add(ledger.LeaseTerm + 4*time.Second)
			s.log.Info("waiting for subscriptions that another run has claimed", "subscriptions", len(ids))
		} else if isStuck && time.Now().After(deadline) {
			return ids, nil
		}
		if err := sleep(ctx, 200*time.Millisecond); err != nil {
			return ids, err
		}
	}
}
