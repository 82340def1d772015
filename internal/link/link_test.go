package link

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestALinkOpensOneCustomersPageUntilItExpires(t *testing.T) {
	signer := Signer{"https://billing.acme.example/", strings.Repeat("s", MinSecretLength)}
	until := time.Date(2027, time.April, 1, 0, 0, 0, 0, time.UTC)
	token := strings.TrimPrefix(signer.URL("cus_a", until), "https://billing.acme.example"+PathPrefix)
	before := until.Add(-time.Second)

	if customer, err := signer.Customer(token, before); customer != "cus_a" || err != nil {
		t.Errorf("it opens the page of %q: %v", customer, err)
	}
	if _, err := signer.Customer(token, until); !errors.Is(err, ErrExpired) {
		t.Errorf("at its end it gives %v", err)
	}
	for _, forged := range []string{strings.Replace(token, "cus_a", "cus_b", 1), strings.Replace(token, ".1", ".2", 1), ""} {
		if _, err := signer.Customer(forged, before); !errors.Is(err, ErrInvalid) {
			t.Errorf("%q gives %v", forged, err)
		}
	}
	if _, err := (Signer{signer.PublicURL, "another"}).Customer(token, before); !errors.Is(err, ErrInvalid) {
		t.Errorf("another secret gives %v", err)
	}
}
