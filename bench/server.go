package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// server is a running `biller serve`.
type server struct {
	cmd    *exec.Cmd
	url    string
	token  string
	client *http.Client
}

// output runs biller, and returns what it printed.
func (t *trial) output(args ...string) string {
	var stdout bytes.Buffer
	cmd := exec.CommandContext(t.ctx, t.biller, args...)
	cmd.Stdout = &stdout
	t.measure(cmd)
	return stdout.String()
}

func (t *trial) serve(flags ...string) *server {
	s := &server{
		cmd:    exec.CommandContext(t.ctx, t.biller, append([]string{"serve", "--listen=127.0.0.1:0"}, flags...)...),
		token:  strings.TrimSpace(t.output("token", "create", "bench", "--scope=read,write,usage")),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}},
	}
	log := get(os.CreateTemp(t.dir, "log-"))
	defer log.Close()
	s.cmd.Stderr = log
	s.cmd.Env = append(slices.Clone(t.env), "BILLER_CLOCK="+t.sim.Now().Format(time.RFC3339Nano))
	must(s.cmd.Start())
	listening := regexp.MustCompile(`listening.*(127\.0\.0\.1:\d+)`)
	t.await("the server to listen", func() bool {
		match := listening.FindSubmatch(get(os.ReadFile(log.Name())))
		if match != nil {
			s.url = "http://" + string(match[1])
		}
		return match != nil
	})
	return s
}

func (s *server) stop() {
	must(s.cmd.Process.Signal(syscall.SIGTERM))
	must(s.cmd.Wait())
}

// send returns the body of a 200.
func (s *server) send(method, path, key, body string) string {
	request := get(http.NewRequest(method, s.url+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+s.token)
	if key != "" {
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := s.client.Do(request)
	must(err)
	defer response.Body.Close()
	answer := string(get(io.ReadAll(response.Body)))
	if response.StatusCode != http.StatusOK {
		must(fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer))
	}
	return answer
}

func (t *trial) await(what string, done func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		must(t.ctx.Err())
		if time.Now().After(deadline) {
			must(fmt.Errorf("gave up waiting for %s", what))
		}
	}
}

// percentile sorts the times.
func percentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[(len(times)-1)*p/100]
}
