package cli

import (
	"errors"
	"net/url"
	"os"
	"strings"

	"biller/internal/billing"
	"biller/internal/link"
)

// readSecret reads a variable, or the file that the same name with _FILE gives. It is empty if neither is set.
func readSecret(name string) (string, error) {
	return secretFrom(name, os.Getenv(name+"_FILE"))
}

func secretFrom(name, file string) (string, error) {
	secret := os.Getenv(name)
	if file == "" {
		return strings.TrimSpace(secret), nil
	}
	if secret != "" {
		return "", billing.Refuse("%s and %s_FILE are both set: keep one", name, name)
	}
	content, err := os.ReadFile(file)
	if err != nil {
		// The error leaves out the file's name, in case someone set the variable to the secret itself.
		return "", billing.Refuse("%s_FILE: %w", name, errors.Unwrap(err))
	}
	return strings.TrimSpace(string(content)), nil
}

// linkSigner is the zero Signer unless the customer's page is set up.
func (s *settings) linkSigner() (link.Signer, error) {
	secret, err := readSecret("BILLER_LINK_SECRET")
	if err != nil || secret == "" && s.publicURL == "" {
		return link.Signer{}, err
	}
	address, err := url.Parse(s.publicURL)
	switch {
	case err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http":
		return link.Signer{}, billing.Refuse("BILLER_PUBLIC_URL must be where customers reach `biller serve`, " +
			"such as https://billing.acme.example")
	case len(secret) < link.MinSecretLength:
		const text = "BILLER_LINK_SECRET must have %d characters or more: `openssl rand -hex 32` makes one"
		return link.Signer{}, billing.Refuse(text, link.MinSecretLength)
	}
	return link.Signer{PublicURL: s.publicURL, Secret: secret}, nil
}
