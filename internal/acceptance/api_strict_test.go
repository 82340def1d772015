package acceptance

import (
	"testing"

	"biller/internal/billertest"
)

func TestAPITakesNoLostValueForOneThatIsLeftOut(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	s := serveAPI(w, "shop")
	s.post("/v1/subscriptions", "s1", signUpBody("a", collectByCard)).want(200)

	queries := map[string]int{"dry_run=": 422, "dry_run=false&dry_run=true": 422, "dry_run=true%": 400}
	for query, status := range queries {
		s.post("/v1/charges?"+query, query, chargeBody("cus_a", "800")).want(status, "code=invalid")
	}
	s.post("/v1/charges", "o1", chargeBody("cus_a", `600, "Amount_Minor": 60000`)).want(422)
	s.post("/v1/invoices/a:2027-03-01/refund", "r1", `{"amount_minor": null}`).want(400, "errors.0.message~is null")
	s.post("/v1/subscriptions/a/cancel", "c1", `{"at": null}`).want(400)
	for _, list := range []string{"invoices?customer=", "subscriptions?customer=", "events?subscription="} {
		s.get("/v1/" + list).want(422)
	}
	s.get("/v1/events?after=").want(200)
	s.get("/v1/subscriptions/a").want(200, "status=active")
	wantCharged(w, 3100)
	w.WantRefunds()
}
