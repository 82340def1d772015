package keys

import (
	"encoding/json"
	"os"
	"testing"
)

// The vectors were computed by a separate implementation of the documented derivation.
// If this test fails, the change would charge again whatever is in flight at the upgrade.
func TestKeysNeverChange(t *testing.T) {
	content, err := os.ReadFile("../testdata/keys.json")
	if err != nil {
		t.Fatal(err)
	}
	var vectors []map[string]string
	if err := json.Unmarshal(content, &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("%d vectors: %v", len(vectors), err)
	}
	for _, v := range vectors {
		base, k := "period", ForPeriod(v["namespace"], v["subscription"], v["start"])
		if v["kind"] != "" {
			base, k = "invoice", ForInvoice(v["namespace"], v["kind"], v["owner"], v["name"])
		}
		for name, got := range map[string]Key{
			base:        k,
			"create_1":  k.Create(1),
			"create_2":  k.Create(2),
			"confirm_1": k.Confirm("pi_1", 1),
			"cancel_1":  k.Cancel("pi_1", 1),
			"refund_1":  k.Refund("pi_1", "ticket 7", 1),
			"refund_2":  k.Refund("pi_1", "ticket 7", 2),
		} {
			if string(got) != v[name] {
				t.Errorf("%s is %s in %v", name, got, v)
			}
		}
	}
}

func TestInputsCannotRunTogether(t *testing.T) {
	k := ForPeriod("a", "bc", "2027-03-01")
	seen := map[Key]bool{}
	for i, key := range []Key{
		k, ForPeriod("ab", "c", "2027-03-01"), ForPeriod("a", "bc2", "027-03-01"), ForPeriod("", "abc", "2027-03-01"),
		k.Confirm("pi_1", 11), k.Confirm("pi_11", 1), k.Cancel("pi_1", 11), k.Create(11),
		k.Refund("pi_1", "r", 11), k.Refund("pi_1", "r1", 1), k.Refund("pi_1r", "", 11),
		ForInvoice("a", "final", "bc", "2027-03-01"), ForInvoice("a", "change", "bc", "2027-03-01"),
		ForInvoice("a", "change", "b", "c2027-03-01"), ForInvoice("a", "", "bc", "2027-03-01"),
	} {
		if seen[key] {
			t.Errorf("key %d repeats an earlier one", i)
		}
		seen[key] = true
	}
}
