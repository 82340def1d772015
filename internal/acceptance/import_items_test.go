package acceptance

import (
	"testing"

	"biller/internal/billertest"
)

func addSeatsAndCoupon(w *billertest.World) {
	w.Exec(`INSERT INTO prices (id, definition) VALUES ('seats', '{"id": "seats", "name": "Seats", "currency": "usd",
		"interval": "month", "interval_count": 1, "model": "per_unit", "unit_amount": "8"}')`)
	w.Exec(`INSERT INTO coupons (id, definition) VALUES ('half', '{"id": "half", "name": "Half", "percent_off": 50}')`)
}

func TestImportedItemsAndCouponsAreBilled(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	addSeatsAndCoupon(w)
	file := importFile(t, importHeader+",items,coupon",
		"a,cus_a,0,usd,month,2027-03-01,seats:5,", "b,cus_b,4,usd,month,2027-03-01,seats:2,half",
		"c,cus_c,3,usd,month,2027-03-01,None,-")
	w.OK("import", file)
	w.OK("import", file).Says("left 3 unchanged")
	w.OK("import", importFile(t, `{"id": "c", "items": ["seats:3"]}`)).Says("items in 1")
	w.OK("run")
	w.WantPayments("a 2027-03-01 4000 usd", "b 2027-03-01 1000 usd", "c 2027-03-01 2700 usd")
}

func TestImportNamesEachRowThatDoesNotFitThePriceList(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	addSeatsAndCoupon(w)
	w.Exit(2, "import", importFile(t, importHeader+",Items,Coupon Code",
		"a,cus_a,0,usd,month,2027-03-01,chairs,", "b,cus_b,0,eur,month,2027-03-01,seats,",
		"c,cus_c,0,usd,year,2027-03-01,seats,", "d,cus_d,0,usd,month,2027-03-01,seats:x,",
		"e,cus_e,5,usd,month,2027-03-01,,gone", "f,cus_f,5,usd,month,2027-03-01,seats,half",
	)).Says(`line 2, column "Items", value "chairs"`, "line 3", "is in USD", "line 4", "is billed every", "line 5",
		`line 6, column "Coupon Code"`, "has 5 problems")
	w.WantValue("0", `SELECT count(*) FROM subscriptions`)
}

func TestAnExportsCouponMustBeKnownAndABlankOneClearsNothing(t *testing.T) {
	t.Parallel()
	export := func(coupon string) string {
		return importFile(t, "id,Customer ID,Interval,Amount,Currency,Start Date (UTC),"+
			"Current Period Start (UTC),Current Period End (UTC),Coupon",
			"a,cus_a,month,10,usd,2026-06-14,2027-02-14,2027-03-14,"+coupon)
	}
	const coupon = `SELECT coalesce(coupon, 'none') FROM subscriptions`
	w := billertest.New(t)
	addSeatsAndCoupon(w)
	for _, unknown := range []string{"SPRING", "25% off"} {
		w.Exit(2, "import", final, export(unknown)).Says(`line 2, column "Coupon"`, "not in the price list")
	}
	w.OK("import", final, export("SPRING"), "--ignore", "Coupon")
	w.WantValue("none", coupon)
	w.OK("import", final, export("half"))
	w.OK("import", final, export("")).Says("left 1 unchanged")
	w.WantValue("half", coupon)
	w.OK("import", importFile(t, "id,coupon", "a,"))
	w.WantValue("none", coupon)
}
