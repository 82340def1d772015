package ledger_test

import (
	"testing"

	"biller/internal/billertest"
)

func TestMain(m *testing.M) { billertest.Main(m) }
