//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// browser is a headless Chromium the size of a phone, driven through WebDriver. It can reach only 127.0.0.1.
type browser struct {
	t       *testing.T
	session string // its URL
}

type object = map[string]any

func openBrowser(t *testing.T) browser {
	chromium, err := exec.LookPath("chromium")
	must(t, err)
	port := freePort(t)
	driver := exec.Command("chromedriver", "--port="+port) // it must outlive the test's context, to close Chromium
	must(t, driver.Start())
	t.Cleanup(func() {
		_ = driver.Process.Kill()
		_ = driver.Wait()
	})
	b := browser{t, "http://127.0.0.1:" + port}
	await(t, "chromedriver", func() bool { return b.try("GET", "/status", nil, nil) == nil })

	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // Chromium does not start as root without it
	}
	phone := object{"deviceMetrics": object{"width": 375, "height": 740, "pixelRatio": 1, "touch": false}}
	var session struct{ SessionID string }
	must(t, b.try("POST", "/session", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": object{"binary": chromium, "args": flags, "mobileEmulation": phone},
		"goog:loggingPrefs":  object{"browser": "SEVERE"},
	}}}, &session))
	b.session += "/session/" + session.SessionID
	t.Cleanup(func() { _ = b.try("DELETE", "", nil, nil) })
	return b
}

func (b browser) try(method, path string, parameters object, into any) error {
	var body bytes.Buffer
	if parameters != nil {
		must(b.t, json.NewEncoder(&body).Encode(parameters))
	}
	request, err := http.NewRequest(method, b.session+path, &body)
	must(b.t, err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var reply struct{ Value json.RawMessage }
	must(b.t, json.NewDecoder(response.Body).Decode(&reply))
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %.300s", method, path, reply.Value)
	}
	if into == nil {
		return nil
	}
	return json.Unmarshal(reply.Value, into)
}

func (b browser) open(address string) { must(b.t, b.try("POST", "/url", object{"url": address}, nil)) }

func (b browser) evaluate(expression string, into any) error {
	return b.try("POST", "/execute/sync", object{"script": "return " + expression, "args": []string{}}, into)
}

// press waits for the button with a label, and clicks it.
func (b browser) press(label string) {
	b.t.Helper()
	var element map[string]string // its only entry is the ID
	query := object{"using": "xpath", "value": "//button[. = '" + label + "']"}
	await(b.t, "the button "+label, func() bool { return b.try("POST", "/element", query, &element) == nil })
	for _, id := range element {
		must(b.t, b.try("POST", "/element/"+id+"/click", object{}, nil))
	}
}

// sees waits for a text, and wants the page no wider than the phone. If SCREENSHOTS names a folder, it saves one there.
func (b browser) sees(text string) {
	b.t.Helper()
	await(b.t, text, func() bool {
		var shown string
		return b.evaluate("document.body.innerText", &shown) == nil && strings.Contains(shown, text)
	})
	var width int
	must(b.t, b.evaluate("document.documentElement.scrollWidth", &width))
	if width > 375 {
		b.t.Errorf("the page that says %q is %d pixels wide", text, width)
	}
	if folder := os.Getenv("SCREENSHOTS"); folder != "" {
		var png []byte
		must(b.t, b.try("GET", "/screenshot", nil, &png))
		must(b.t, os.WriteFile(filepath.Join(folder, text+".png"), png, 0o600))
	}
}

// wantNoViolations fails the test if the content policy has blocked anything.
func (b browser) wantNoViolations() {
	var entries []struct{ Message string }
	must(b.t, b.try("POST", "/se/log", object{"type": "browser"}, &entries))
	for _, entry := range entries {
		if strings.Contains(entry.Message, "Content Security Policy") {
			b.t.Error(entry.Message)
		}
	}
}
