package acceptance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	"biller/internal/billertest"
	"biller/internal/httpapi"
	"biller/internal/link"
	"biller/ledger"
)

// Look-ups run outside a transaction, where a pooler could mix up the results of queries that were split.
func TestAPILookUpsKeepTheirOwnRowsThroughPgBouncer(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	w.SubscribeMany(8, "start=2027-03-02")
	w.PgBouncer()
	w.At("2027-03-02")
	s := serveAPI(w, "shop")
	var asking sync.WaitGroup
	for i := range 8 {
		id := fmt.Sprintf("sub_%05d", i+1)
		asking.Go(func() {
			for range 100 {
				s.get("/v1/subscriptions/"+id+"/entitlement").want(200, "subscription="+id, "entitled=true")
			}
		})
	}
	asking.Wait()
	s.stop()
}

func TestAPIServerMountsAPageAndStopsWithAFailedTask(t *testing.T) {
	t.Parallel()
	w := billertest.New(t)
	j := w.Job()
	fail := make(chan error)
	server, err := httpapi.New(httpapi.Config{
		Rules: j.Rules, Log: j.Log,
		Open:  func(int) (*ledger.Ledger, error) { return j.Ledger, nil },
		Page:  http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) }),
		Tasks: []func(context.Context) error{func(context.Context) error { return <-fail }},
	})
	w.Must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	ended := make(chan error)
	go func() { ended <- server.Serve(t.Context(), listener) }()

	stranger := &apiServer{w: w, url: "http://" + listener.Addr().String()}
	if got := stranger.get(link.PathPrefix + "abc").want(200).body; got != link.PathPrefix+"abc" {
		t.Errorf("the page got %q", got)
	}
	fail <- io.ErrUnexpectedEOF
	if err := <-ended; !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the server ended with %v", err)
	}
}
