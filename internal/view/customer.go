package view

import "biller/ledger"

// CustomerResult is a customer after its details were set or erased.
type CustomerResult struct {
	ledger.CustomerChange
	DryRun bool `json:"dry_run"`
}
