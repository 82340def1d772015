package billing

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"biller/internal/calendar"
)

// UnfinishedRequest is an operator's latest request of one kind about a period, whose command never
// reported success.
type UnfinishedRequest struct {
	SubscriptionID string        `db:"subscription_id"`
	What           string        `db:"code"`
	Start          calendar.Date `db:"period_start"`
	At             time.Time     `db:"at"`
}

// repeat recognises a command that is run again after its period has been closed, and that would
// otherwise go on to the next one. It returns that period's invoice, or nil if the request is a new one.
func (a *Account) repeat(what string, target Target, granted func(*Invoice) bool, now time.Time) ([]*Invoice, error) {
	i := slices.IndexFunc(a.Unfinished, func(r UnfinishedRequest) bool { return r.What == what })
	if i < 0 || target.Invoice != "" {
		return nil, nil
	}
	asked := a.Unfinished[i]
	inv := a.cycleInvoice(asked.Start)
	if inv == nil || inv.isOwed() {
		return nil, nil
	}
	namesAnother := target.Day != 0 && (target.Day < inv.Start || target.Day >= inv.End || !granted(inv))
	oldest := a.OldestOwedPeriod()
	meansAnOlderOne := target.Day == 0 && oldest != 0 && oldest < inv.Start
	if namesAnother || meansAnOlderOne {
		return nil, nil
	}
	mayMeanANewDebt := target.Day == 0 && now.Sub(asked.At) > day && a.firstDebtBeganAfter(asked.At)
	if !granted(inv) || mayMeanANewDebt {
		return nil, fmt.Errorf("an unfinished command of %s was for %s, which is now %s: "+
			"if another period is meant, name it with --period", a.dayOf(asked.At), inv.Label(), inv.State)
	}
	a.recordInvoice(PeriodRequested, inv, now).Code = what // so that the next command is a new request
	return []*Invoice{inv}, nil
}

// firstDebtBeganAfter reports whether a period is owed, and none was at t.
func (a *Account) firstDebtBeganAfter(t time.Time) bool {
	began := a.nextBeginning()
	if oldest := a.OldestOwedPeriod(); oldest != 0 {
		began = a.begins(oldest)
	}
	return a.due(began) && began.After(t)
}

// Fingerprint is the same for a command that is typed again, with the same values and for the same accounts.
func Fingerprint(command Command, accounts []string) (string, error) {
	adjust, _ := command.(Adjust)
	hash := sha256.New()
	values := json.NewEncoder(hash)
	if err := values.Encode([]any{command, adjust.Again}); err != nil {
		return "", err
	}
	for _, id := range SortedIDs(accounts) { // one at a time, since there may be a million
		if err := values.Encode(id); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:12]), nil
}

// IsRepeat reports whether an edit needs no doing, given that the same command was committed at a time and never
// reported success. It is false for the edits that do no harm a second time, or that know a repeat by its period.
func (a *Account) IsRepeat(edit Edit, committedAt, now time.Time) (bool, error) {
	switch e := edit.(type) {
	case Adjust:
		if now.Sub(committedAt) > day {
			const text = "an unfinished command of %s made the same adjustment: " +
				"if another one is meant, give it a --request-id"
			return false, fmt.Errorf(text, a.dayOf(committedAt))
		}
		return true, nil
	case Release:
		return !a.Held() || e.Reason != "" && !slices.Contains(a.Holds.Reasons(), e.Reason), nil
	case WaiveCredit:
		return a.Unbilled() >= 0, nil
	case Change:
		// On a later day of the cycle that it began, a restart would begin yet another.
		terms, err := e.Over(a.Terms)
		cycleStart, _ := a.Cycle(a.dayOf(now))
		return e.Restart && err == nil && terms == a.Terms && cycleStart == a.dayOf(committedAt), nil
	default:
		return false, nil
	}
}
