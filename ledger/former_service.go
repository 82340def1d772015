package ledger

import (
	"time"

	"github.com/jmoiron/sqlx"

	"biller/internal/billing"
	"biller/ledger/internal/table"
)

// formerServiceRow is a billing.FormerService, with its lists as in accountRow.
type formerServiceRow struct {
	AccountID    string    `db:"account_id"`
	ReplacedAt   time.Time `db:"replaced_at"`
	SkippedSpans string    `db:"skipped_spans"`
	ResumedAt    string    `db:"resumed_at"`
}

var formerServiceColumns = table.ColumnsOf[formerServiceRow]()

func formerServiceRows(a *Account) (rows []*formerServiceRow) {
	for _, former := range a.FormerService {
		row := &formerServiceRow{AccountID: a.ID, ReplacedAt: former.ReplacedAt}
		row.SkippedSpans, row.ResumedAt = formatService(&former.Service)
		rows = append(rows, row)
	}
	return rows
}

func loadFormerService(tx *sqlx.Tx, accounts []*Account) error {
	rows, err := table.SelectFor[formerServiceRow](tx, idsOf(accounts, anyAccount), `
		SELECT `+formerServiceColumns.SelectFrom("f", nil)+`
		FROM former_service f
		WHERE account_id = ANY ($1)
		ORDER BY account_id, id`)
	byID := map[string][]billing.FormerService{}
	for _, row := range rows {
		service := parseService(row.SkippedSpans, row.ResumedAt)
		former := billing.FormerService{Service: service, ReplacedAt: row.ReplacedAt}
		byID[row.AccountID] = append(byID[row.AccountID], former)
	}
	for _, a := range accounts {
		a.FormerService = byID[a.ID]
	}
	return err
}
