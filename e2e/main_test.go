//go:build e2e || sandbox

package e2e

import (
	"testing"

	"biller/internal/billertest"
)

func TestMain(m *testing.M) { billertest.Main(m) }
