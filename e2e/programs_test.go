//go:build e2e

package e2e

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// shell runs programs for a test, in a folder and with more variables.
type shell struct {
	t     *testing.T
	dir   string
	env   []string
	stdin string
}

// inCheckout runs programs at the project's root.
func inCheckout(t *testing.T) shell {
	dir, err := filepath.Abs("..")
	must(t, err)
	return shell{t: t, dir: dir}
}

func (s shell) with(stdin string) shell {
	s.stdin = stdin
	return s
}

func (s shell) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin = s.dir, append(os.Environ(), s.env...), strings.NewReader(s.stdin)
	return cmd
}

func (s shell) try(program string, args ...string) (stdout, stderr string, err error) {
	var out, log bytes.Buffer
	cmd := s.command(program, args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	err = cmd.Run()
	return out.String(), log.String(), err
}

// run returns standard output, trimmed, and ends the test if the program fails.
func (s shell) run(program string, args ...string) string {
	s.t.Helper()
	stdout, stderr, err := s.try(program, args...)
	if err != nil {
		s.t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, stdout, stderr)
	}
	return strings.TrimSpace(stdout)
}

// serve runs a program until the test ends, and shows the end of its log if the test fails.
func (s shell) serve(program string, args ...string) {
	s.t.Helper()
	var log bytes.Buffer
	cmd := s.command(program, args...)
	cmd.Stdout, cmd.Stderr = &log, &log
	must(s.t, cmd.Start())
	s.t.Cleanup(func() {
		if _ = cmd.Wait(); s.t.Failed() {
			s.t.Logf("%s: …%s", program, log.Bytes()[max(0, log.Len()-1500):])
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func wantText(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
