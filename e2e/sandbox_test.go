//go:build sandbox

package e2e

import (
	"cmp"
	"os"
	"testing"
)

// The key has a variable of its own, so that one which is set for billing is never picked up.
func TestYourStripeSandbox(t *testing.T) {
	s, err := newSandbox(os.Getenv("SANDBOX_STRIPE_API_KEY"), cmp.Or(os.Getenv("SANDBOX_STRIPE_API_BASE"), "https://api.stripe.com"))
	if err != nil {
		t.Fatal(err)
	}
	t.Run("bill", s.bill)
	t.Run("move", s.move)
}
