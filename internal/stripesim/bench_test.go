package stripesim_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"biller/internal/stripesim"
)

// BenchmarkPayment is a create and a confirm, without the network. It reports
// the memory that stays in use, both keys included.
func BenchmarkPayment(b *testing.B) {
	sim := stripesim.New(stripesim.Config{})
	post := func(path, key, body string) string {
		r := &http.Request{
			Method: http.MethodPost, URL: &url.URL{Path: path}, Body: io.NopCloser(strings.NewReader(body)),
			Header: http.Header{"Authorization": {"Bearer " + apiKey}, "Idempotency-Key": {key}},
		}
		w := httptest.NewRecorder()
		sim.ServeHTTP(w, r)
		return w.Body.String()
	}
	n := 0
	for b.Loop() {
		n++
		reply := post("/v1/payment_intents", fmt.Sprintf("a%031d", n), fmt.Sprintf(
			"amount=2000&currency=usd&customer=cus_%014[1]d&description=Pro+plan&metadata[biller_namespace]=biller&metadata[biller_key]=%032[1]d"+
				"&metadata[biller_subscription]=sub_%[1]d&metadata[biller_period_start]=2027-03-01&metadata[biller_period_end]=2027-04-01", n))
		id := strings.SplitN(reply, `"`, 5)[3]
		post("/v1/payment_intents/"+id+"/confirm", fmt.Sprintf("b%031d", n), "payment_method=pm_card_visa&off_session=true")
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/float64(n), "kept-B/op")
	if paid := sim.Stats().Payments; paid != n {
		b.Fatalf("%d of %d were paid", paid, n)
	}
}
