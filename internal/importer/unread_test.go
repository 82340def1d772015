package importer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"biller/internal/importer"
)

// withColumn is a file with one more column, whose values are split by " / ".
func withColumn(name, values string) string {
	content := "id;amount;" + name + "\n"
	for value := range strings.SplitSeq(values, " / ") {
		content += "0042;5;" + value + "\n"
	}
	return content
}

func TestAnUnreadColumnThatMayBearOnAChargeIsRefusedUntilIgnored(t *testing.T) {
	for name, values := range map[string]string{
		"active":                   "t / f",
		"auto_renew":               "N",
		"enabled":                  "0",
		"Paid By Company":          "yes",
		"not_canceled":             "false",
		"Cancel At Period End":     "f / t",
		"expires_at":               "2027-06-01",
		"Vence":                    "1 de marzo de 2027",
		"Remaining Billing Cycles": "1",
		"Override Price":           "0",
		"Terms":                    "net 30",
		"tax_percent":              "20",
		"Collection Method":        "send_invoice",
		"Collection Type":          "Send Invoice / Charge Automatically",
		"Usage Type":               "metered",
		"state":                    "CA / past_due",
		"Zustand":                  "aktiv / gekündigt / aktiv",
		"Phase":                    "Good Standing / Left Us / Free Forever / Left Us",
		"Active":                   "yes / ",
		"is_active":                "",
		"Auto Renew":               "None",
		"Renewal":                  "none",
		"Auto Collection":          "NULL / on",
		"State":                    "active / -",
		"Renewing":                 "Auto renew / Do not renew / Manual invoice",
		"Instructions":             " / Do not charge: pays by bank transfer",
		"Long":                     strings.Repeat("Do not charge. ", 20),
		"Aktiv":                    "ja / nein",
		"Voucher":                  "Friends and family of the founders pay half",
		"addons":                   `"[{""price"": ""extra""}]"`,
	} {
		t.Run(name, func(t *testing.T) {
			content := withColumn(name, values)
			read(t, content, importer.Options{}, monthly).wantRefusal(t, "--ignore '"+name+"'")
			ignoring := importer.Options{Ignore: []string{strings.ToUpper(name)}}
			if r := read(t, content, ignoring, monthly); r.problems != nil {
				t.Errorf("with --ignore: %q", r.problems)
			}
		})
	}
}

func TestAnUnreadColumnThatCannotBearOnAChargeIsPassedOverAndListed(t *testing.T) {
	for name, values := range map[string]string{
		"Created (UTC)":        "2026-01-05 10:00",
		"Phone":                "5550100",
		"billingAddress1":      "12 High St",
		"Country":              "NO",
		"VAT number":           "20",
		"State":                "CA / NY",
		"Notes":                "called / called",
		"cancel_at_period_end": "f",
		"Discount Amount":      "0.00 / $0",
		"active":               "t",
		"Collection Method":    "charge_automatically",
		"Anything":             " / NULL / -",
		"Login":                "ann@example.com / https://example.com/bo",
		"Voucher":              "None / ",
		"auto_collection":      " / ",
		"Billing State":        "CA / ",
	} {
		r := read(t, withColumn(name, values), importer.Options{}, monthly)
		if r.problems != nil || !slices.Equal(r.ignored, []string{name}) {
			t.Errorf("%s: ignored %q, with the problems %q", name, r.ignored, r.problems)
		}
	}
}

func TestTextIsNotPassedOverHoweverVaried(t *testing.T) {
	var values []string
	for letter := 'a'; letter <= 'z'; letter++ {
		values = append(values, fmt.Sprintf("Ask M%cyer", letter))
	}
	content := withColumn("Handling", strings.Join(values, " / ")+" / Do not renew")
	read(t, content, importer.Options{}, monthly).wantRefusal(t, "--ignore 'Handling'")
}

func TestATickThatAJSONObjectLacksMayMeanNo(t *testing.T) {
	for content, line := range map[string]string{
		`[{"id":"0042","active":true}, {"id":"0042"}]`: "(line 2)",
		`[{"id":"0042"}, {"id":"0042","active":true}]`: "(line 1)",
	} {
		read(t, content, importer.Options{}, monthly).wantRefusal(t, "a blank, which may mean no "+line)
	}
}

func TestUnreadColumnsAreRefusedInOneMessage(t *testing.T) {
	r := read(t, "id,Owner's Pick,Phone,left\n0042,yes,1,2027-01-05\n0042,no,2,\n", importer.Options{}, monthly)
	r.wantRefusal(t, `"Owner's Pick" holds "yes" (line 2), "no" (line 3)`, `--ignore 'Owner'\''s Pick' --ignore 'left'`)
	if len(r.problems) != 1 || !slices.Equal(r.ignored, []string{"Phone"}) {
		t.Errorf("ignored %q, with the problems %q", r.ignored, r.problems)
	}
}

func TestAKeyThatFirstComesLateInJSONIsJudgedToo(t *testing.T) {
	content := `[{"id":"0042","metadata":{}}, {"id":"0042","pause_collection":{"behavior":"void"}}]`
	read(t, content, importer.Options{}, monthly).wantRefusal(t, "add:\n  --ignore 'pause_collection'")
}

func TestAColumnThatMapDisplacesIsNotPassedOver(t *testing.T) {
	mapping := importer.Options{Map: []string{"Period=interval"}}
	read(t, "id,Period,Frequency\n0042,month,3\n", mapping, monthly).wantRefusal(t, `"Frequency" holds "3"`)
}

func TestAFirstColumnOfRowNumbersIsPassedOver(t *testing.T) {
	read(t, ","+header+"0,"+first+"1,"+second, importer.Options{}).want(t, monthly, yearly)
}
