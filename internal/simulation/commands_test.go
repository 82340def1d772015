package simulation

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"biller/internal/billing"
	"biller/internal/calendar"
	"biller/internal/money"
	"biller/job"
)

// These are the doors through which people reach biller. Each tells the model what was done, and keeps what is
// needed to enter it again after a restore. They are used only while holding simulation.desk.

// subscription is what people know of one. Of its terms, only those that are not dated are kept up to date.
type subscription struct {
	terms
	id       string
	first    terms
	editedOn day
	credited bool // the days after its end have been credited
	paidBack bool // money has gone back, and a ledger that could be restored may not know

	leftAlone    bool   // nobody edits it or sees to its debts, until it has met what it was added for
	oldCharge    string // the intent by which another system charged its first period
	markedPaid   bool   // an operator has accepted that payment
	firstSkipped bool   // a restore lost that, and the ledger skipped the period

	card *expiredCard // the one that it began with, if Stripe is to update that

	// These last from a backup to its restore.
	frozen            bool // its terms are left alone
	scheduleMayBeLost bool // so is all else
	prorated          bool
	settledOn         day // of its latest proration
}

// act is something that was done once.
type act struct {
	sub   *subscription
	at    time.Time
	text  string
	model func(*books)
	told  []*billing.Invoice // what the operator was shown

	again  func() error // enters it again, as the runbook says
	repeat *job.Operation
}

// command is an operator's.
type command struct {
	edit  billing.Edit
	again billing.Edit // the same with its day, if it needs one
	model func(b *books, requestID string)
}

func dateOf(d day) calendar.Date {
	if d == 0 {
		return 0
	}
	return calendar.DateOf(d.utc(), time.UTC)
}

func (s *simulation) dayOf(sub *subscription) day { return dayIn(s.Sim.Now(), sub.zone) }

func (s *simulation) newRequestID() string {
	s.requestIDs++
	return fmt.Sprint("req_", s.requestIDs)
}

// note puts something that happened at Stripe into a subscription's story.
func (s *simulation) note(sub *subscription, text string) {
	s.acts = append(s.acts, &act{sub: sub, at: s.now(), text: text})
}

// operate returns what an operator is told, which is nothing if the command was refused, and the command's instant.
func (s *simulation) operate(op job.Operation) ([]job.Result, time.Time, error) {
	at := s.now()
	s.commandAt.Store(&at)
	results, err := s.operator.Operate(s.T.Context(), op)
	if err != nil && results == nil && !errors.As(err, &billing.Refusal{}) || isDefect(err) {
		s.T.Errorf("%s: %s failed: %v", op.Accounts, op.Edit.Command(), err)
	}
	return results, at, err
}

// command runs one under a new request ID. It returns nil if that was refused.
func (s *simulation) command(sub *subscription, c command) *act {
	op := job.Operation{Accounts: []string{sub.id}, Edit: c.edit, RequestID: s.newRequestID()}
	results, at, _ := s.operate(op)
	if results == nil {
		return nil
	}
	values, _ := json.Marshal(c.edit)
	a := &act{sub: sub, at: at, text: fmt.Sprintf("%s %s %s", op.RequestID, c.edit.Command(), values), repeat: &op}
	a.told = results[0].Invoices
	a.model = func(b *books) { c.model(b, op.RequestID) }
	a.again = func() error {
		if c.again != nil {
			op.Edit = c.again
		}
		return s.enterAgain(op, at)
	}
	s.acts = append(s.acts, a)
	s.tally["commands"]++
	return a
}

// enterAgain repeats a lost command. The invoices that it issues count from first, unless that is zero.
func (s *simulation) enterAgain(op job.Operation, first time.Time) error {
	results, at, err := s.operate(op)
	if results == nil {
		return err
	}
	s.firstEntered[at.UnixMicro()] = first
	return nil
}

// write changes some columns in plain SQL, as an application would. After a restore, a command takes its place
// if one is given, since only a command can name the day.
func (s *simulation) write(sub *subscription, columns string, again billing.Edit, model func(*books)) *act {
	statement := `UPDATE subscriptions SET ` + columns + ` WHERE id = $1`
	a := &act{sub: sub, at: s.now(), text: columns, model: model}
	if err := s.TryExec(statement, sub.id); err != nil {
		s.T.Errorf("%s: set %s: %v", sub.id, columns, err)
	}
	a.again = func() error {
		if again == nil {
			return s.TryExec(statement, sub.id)
		}
		return s.enterAgain(job.Operation{Accounts: []string{sub.id}, Edit: again}, a.at)
	}
	s.acts = append(s.acts, a)
	s.tally["edits in SQL"]++
	return a
}

// repeatRequest sends an earlier command again under its request ID, which must do nothing.
func (s *simulation) repeatRequest(d dice) {
	repeatable := where(s.acts, func(a *act) bool { return a.repeat != nil })
	if len(repeatable) == 0 {
		return
	}
	a := pick(d, repeatable...)
	results, _, err := s.operate(*a.repeat)
	if results == nil || !results[0].Repeated {
		s.T.Errorf("%s: %s was not known for a repeat: %v", a.sub.id, a.text, err)
	}
	s.tally["repeated requests"]++
}

// oneOffCharge is in dollars.
type oneOffCharge struct {
	customer string
	amount   int64
}

// buyers are the customers that get one-off charges.
var buyers = []string{"cus_buyer", "cus_buyer_InsufficientFunds", "cus_buyer_usBankAccount"}

// charge sends a one-off charge, now and then twice, as a caller that has timed out does.
func (s *simulation) charge(d dice) {
	c := oneOffCharge{pick(d, buyers...), int64(d.between(50, 9000))}
	request := job.Charge{Customer: c.customer, RequestID: s.newRequestID()}
	request.Amount = money.NewMajor(currencies[0].major(c.amount))
	request.Currency = "usd"
	request.Description = "Goods"
	send := func() error {
		result, err := s.operator.Charge(s.T.Context(), request)
		if isDefect(err) {
			s.T.Errorf("a charge failed: %v", err)
		}
		if result == nil {
			return err
		}
		return nil
	}
	isSentTwice := d.percent(30)
	if send() != nil {
		return
	}
	s.charges[request.RequestID] = c
	s.acts = append(s.acts, &act{at: s.now(), text: "charge " + request.RequestID, again: send})
	if isSentTwice {
		_ = send()
	}
}
