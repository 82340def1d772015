package ledger

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"biller/internal/pricing"
	"biller/ledger/internal/table"
)

// isStorable says whether PostgreSQL takes the text as a parameter. Validate refuses the rest.
func isStorable(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// judge returns the row to stage, or nil if it cannot be read.
func (im *staging) judge(row ImportRow, known *knownTerms) *stagedRow {
	var current *pricing.Terms
	if known != nil {
		current = &known.Terms
	}
	terms, problems := row.Over(current)
	if problems != nil {
		im.problems = append(im.problems, problems...)
		return nil
	}
	s := &stagedRow{Terms: terms, Line: row.Line, LeftOut: row.UpdateOnly && known == nil}
	if s.LeftOut {
		im.leavesOut = true
		return s
	}
	if known != nil {
		s.Seen = known.Seen
		im.guardBooks(s, known)
		im.guardCancellation(s, current)
		if s.Terms == known.Terms {
			return s
		}
		s.Changes = strings.Join(differences(current, &s.Terms), " ")
	}
	if !im.zones[s.Timezone] {
		im.refuse(s, "timezone",
			"is not a zone that this PostgreSQL knows: use its present IANA name, such as Europe/Paris")
	}
	im.guardPast(s, known)
	im.result.note(s, current)
	return s
}

func (im *staging) refuse(s *stagedRow, column, format string, args ...any) {
	problem := ImportProblem{s.Line, column, valueOf(&s.Terms, column), fmt.Sprintf(format, args...)}
	im.problems = append(im.problems, problem)
}

// guardBooks refuses terms that conflict with what has been billed. The schema's trigger does too, but could name
// only the first row that is wrong.
func (im *staging) guardBooks(s *stagedRow, known *knownTerms) {
	terms, err := known.Admit(known.Terms, s.Terms)
	s.Terms = terms
	if wrong, ok := errors.AsType[*pricing.FieldError](err); ok {
		im.refuse(s, wrong.Column, "%s", wrong.Problem)
	}
}

func (im *staging) guardCancellation(s *stagedRow, was *pricing.Terms) {
	switch {
	case im.UndoCancel || s.Status == pricing.Canceled:
	case was.Status == pricing.Canceled:
		im.refuse(s, "status",
			"would undo the cancellation of %q, as an old file does; if that is meant, pass --undo-cancel", s.ID)
	case was.CancelAt != 0 && (s.CancelAt == 0 || s.CancelAt > was.CancelAt):
		im.refuse(s, "cancel_at",
			"would undo the cancellation of %q on %s, as an old file does; if that is meant, pass --undo-cancel",
			s.ID, was.CancelAt)
	}
}

// guardPast refuses a new row whose billing would begin in the past. It also covers an update that moves the first
// billed day back, which has the same effect.
func (im *staging) guardPast(s *stagedRow, known *knownTerms) {
	first := s.FirstBilledDay()
	switch {
	case im.BillPast, !s.BillsPast(im.now):
		return
	case known == nil && s.Status != pricing.Active: // the periods that begin before it is made active are skipped
		return
	case known != nil && !known.MovesIntoThePast(&known.Terms, &s.Terms, im.now):
		return
	}
	var column string
	switch first {
	case s.NextBillingDate:
		column = "next_billing_date"
	case s.TrialEnd:
		column = "trial_end"
	default:
		column = "start"
	}
	im.refuse(s, column, "billing would begin over a day ago, and another system may have billed those days: "+
		"give the first unpaid day as next_billing_date, or pass --bill-past if they are owed")
}

// checkAcrossRows finds the problems that no single row shows: repeated IDs, and lookalikes.
func (im *staging) checkAcrossRows(ctx context.Context) error {
	if _, err := im.tx.ExecContext(ctx, `ANALYZE imported (id, customer, seen, changes)`); err != nil {
		return err
	}
	if err := im.dropRepeats(ctx); err != nil || im.AllowLookalikes {
		return err
	}
	return im.findLookalikes(ctx)
}

// dropRepeats keeps the first row of each ID, and refuses the later ones that say something else.
func (im *staging) dropRepeats(ctx context.Context) error {
	var pairs []struct {
		First, Line int
		Differs     string
		pricing.Terms
	}
	differing := table.Terms.Join(func(c table.Column) string {
		return fmt.Sprintf(`CASE WHEN d.%[1]q IS DISTINCT FROM i.%[1]q THEN '%[1]s' END`, c.Name)
	})
	err := im.tx.SelectContext(ctx, &pairs, `
		WITH repeated AS (SELECT id, min(line) AS first FROM imported GROUP BY id HAVING count(*) > 1),
		dropped AS (
			DELETE FROM imported i USING repeated r
			WHERE i.id = r.id AND i.line > r.first
			RETURNING i.*, r.first
		)
		SELECT d.first, d.line, differs, `+table.Terms.SelectFrom("d", nil)+`
		FROM dropped d
		JOIN imported i ON i.line = d.first, coalesce(`+differing+`) differs
		WHERE differs IS NOT NULL
		ORDER BY d.line
		LIMIT $1`, MaxImportProblems)
	for _, p := range pairs {
		im.refuse(&stagedRow{Terms: p.Terms, Line: p.Line}, p.Differs,
			"differs from line %d, which also has the id %q: keep one of them", p.First, p.ID)
	}
	return err
}

// findLookalikes refuses new rows that match an existing subscription which the file leaves out, since the ID has
// probably been mangled.
func (im *staging) findLookalikes(ctx context.Context) error {
	var pairs []struct {
		Line      int
		ID, Other string
	}
	err := im.tx.SelectContext(ctx, &pairs, `
		WITH unlisted AS MATERIALIZED (
			SELECT min(id) AS id, customer, start, currency, (amount * minor_units(currency))::bigint AS amount
			FROM subscriptions s
			WHERE customer IN (SELECT customer FROM imported WHERE seen = 0)
				AND NOT EXISTS (SELECT FROM imported WHERE id = s.id)
			GROUP BY 2, 3, 4, 5
		)
		SELECT i.line, i.id, unlisted.id AS other
		FROM imported i
		JOIN unlisted USING (customer, start, currency, amount)
		WHERE i.seen = 0
		ORDER BY i.line
		LIMIT $1`, MaxImportProblems)
	for _, p := range pairs {
		im.problems = append(im.problems, ImportProblem{p.Line, "id", p.ID, fmt.Sprintf(
			"is new, but has the customer, price and start of %q, which the file leaves out: "+
				"restore the id if a spreadsheet has changed it, "+
				"or pass --allow-lookalikes if the customer is to pay for both", p.Other)})
	}
	return err
}

// differences names the columns in which two terms differ.
func differences(a, b *pricing.Terms) (names []string) {
	for _, c := range table.Terms {
		// The table holds major units, and 2999 cents are not 2999 yen.
		if !fieldOf(a, c).Equal(fieldOf(b, c)) || c.Name == "amount" && a.Currency != b.Currency {
			names = append(names, c.Name)
		}
	}
	return names
}

func fieldOf(t *pricing.Terms, c table.Column) reflect.Value {
	return reflect.ValueOf(t).Elem().FieldByIndex(c.Field)
}

// valueOf writes a column as a clean file would.
func valueOf(t *pricing.Terms, name string) string {
	if name == "amount" {
		return t.Currency.Decimal(t.Amount)
	}
	for _, c := range table.Terms {
		if c.Name == name {
			return fmt.Sprint(fieldOf(t, c).Interface())
		}
	}
	return ""
}
