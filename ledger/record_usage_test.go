package ledger_test

import (
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"biller/internal/billertest"
	"biller/internal/billing"
	"biller/ledger"
)

func TestABatchGivesWayToAnImportOfTheSameEvents(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.Exec(`INSERT INTO prices (id, definition) VALUES ('calls', '{"id": "calls", "name": "Calls", "currency": "usd",
		"interval": "month", "interval_count": 1, "meter": "calls", "aggregate": "sum", "model": "per_unit",
		"unit_amount": "0.01"}')`)
	w.Subscribe("a", "items=calls")
	// Only the batch's own limit can end the deadlock, however slow the machine. Without it, the import times out.
	w.Exec(`ALTER DATABASE ` + w.Database + ` SET deadlock_timeout = '1h'`)
	w.Exec(`ALTER DATABASE ` + w.Database + ` SET lock_timeout = '1min'`)
	l := w.Job().Ledger
	events := []billing.UsageEvent{
		{ID: "e1", SubscriptionID: "a", Meter: "calls", Quantity: "1", At: l.Now()},
		{ID: "e2", SubscriptionID: "a", Meter: "calls", Quantity: "1", At: l.Now()},
		{ID: "e3", SubscriptionID: "a", Meter: "calls", Quantity: "many", At: l.Now()},
	}
	var sending errgroup.Group
	var receipt ledger.UsageReceipt
	w.Must(l.ImportUsage(t.Context(), time.Hour, func(record ledger.UsageRecorder) (bool, error) {
		_, err := record(events[1:2])
		w.Must(err)
		sending.Go(func() (err error) {
			receipt, err = l.RecordUsage(t.Context(), events, time.Hour)
			return err
		})
		w.Await("the batch to hold e1 and wait for e2", func() bool {
			return w.Value(`SELECT count(*) FROM pg_stat_activity
				WHERE datname = current_database() AND wait_event = 'transactionid'`) == "1"
		})
		_, err = record(events[:1])
		return true, err
	}))
	w.Must(sending.Wait())
	if receipt.Accepted != 0 || receipt.Duplicates != 2 || len(receipt.Refused) != 1 || receipt.Refused[0].Index != 2 {
		t.Errorf("got %+v", receipt)
	}
}
