package localpg

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if os.Args[0] == "parent" {
		actAsParent()
		return
	}
	flag.Parse()
	if !testing.Short() { // all of these need PostgreSQL
		m.Run()
	}
}

// actAsParent starts a server, prints its URL, and ends as it is told to,
// never calling Stop.
func actAsParent() {
	s, err := Start(context.Background(), Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(s.URL("postgres"))
	if order, _ := io.ReadAll(os.Stdin); string(order) == "panic" {
		panic("as ordered")
	}
}

// A parent is another process that starts a server.
type parent struct {
	cmd     *exec.Cmd
	tempDir string
	orders  io.WriteCloser
	stdout  io.Reader
	// witness is a pipe whose other end all of the parent's descendants inherit.
	witness *os.File
}

func startParent(t *testing.T) *parent {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	witness, inherited, err := os.Pipe()
	must(t, err)
	defer inherited.Close()
	t.Cleanup(func() { witness.Close() })

	p := &parent{cmd: exec.CommandContext(t.Context(), self), tempDir: openTempDir(t), witness: witness}
	p.cmd.Args[0] = "parent"
	p.cmd.Env = append(os.Environ(), "TMPDIR="+p.tempDir)
	p.cmd.ExtraFiles = []*os.File{inherited, inherited} // the folder takes descriptor 3 for itself
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.orders, err = p.cmd.StdinPipe()
	must(t, err)
	p.stdout, err = p.cmd.StdoutPipe()
	must(t, err)
	must(t, p.cmd.Start())
	return p
}

// signal reaches the whole process group, as a terminal's Ctrl-C does.
func (p *parent) signal(signal syscall.Signal) error { return syscall.Kill(-p.cmd.Process.Pid, signal) }

func (p *parent) order(order string) error {
	if _, err := io.WriteString(p.orders, order); err != nil {
		return err
	}
	return p.orders.Close()
}

func (p *parent) expectNothingLeft(t *testing.T) {
	t.Helper()
	must(t, p.witness.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadAll(p.witness); err != nil {
		t.Fatalf("a process is still running: %v", err)
	}
	_ = p.cmd.Wait() // it was meant to end badly
	expectEntries(t, p.tempDir, 0)
}

func expectEntries(t *testing.T, dir string, want int) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	if len(entries) != want {
		t.Errorf("%s holds %v, want %d entries", dir, entries, want)
	}
}

func TestNothingOutlivesTheParent(t *testing.T) {
	for name, end := range map[string]func(*parent) error{
		"exit":    func(p *parent) error { return p.order("exit") },
		"panic":   func(p *parent) error { return p.order("panic") },
		"SIGINT":  func(p *parent) error { return p.signal(syscall.SIGINT) },
		"SIGKILL": func(p *parent) error { return p.signal(syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			p := startParent(t)
			url, err := bufio.NewReader(p.stdout).ReadString('\n')
			must(t, err)
			execute(t, strings.TrimSpace(url), "SELECT 1") // an open session must not delay the end
			expectEntries(t, p.tempDir, 1)
			must(t, end(p))
			p.expectNothingLeft(t)
		})
	}
}

func TestNothingOutlivesAParentKilledWhileStarting(t *testing.T) {
	for _, sign := range []string{"*", "*/data/global/pg_control", "*/postgres-*.log"} {
		p := startParent(t)
		must(t, poll(t.Context(), func(context.Context) (bool, error) {
			found, err := filepath.Glob(filepath.Join(p.tempDir, sign))
			return len(found) > 0, err
		}))
		must(t, p.signal(syscall.SIGKILL))
		p.expectNothingLeft(t)
	}
}

func TestStopEndsCompanionsToo(t *testing.T) {
	dir := openTempDir(t)
	t.Setenv("TMPDIR", dir)
	s := startServer(t, Options{})
	companion := s.Command(t.Context(), "sleep", "600")
	must(t, companion.Start())
	expectEntries(t, dir, 1)

	must(t, s.Stop())
	expectError(t, companion.Wait(), "signal: quit")
	expectEntries(t, dir, 0)
}

func TestFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	dir := openTempDir(t)
	t.Setenv("TMPDIR", dir)
	_, err := Start(t.Context(), Options{Settings: map[string]string{"no_such_setting": "on"}})
	expectError(t, err, `unrecognized configuration parameter "no_such_setting"`)
	expectEntries(t, dir, 0)
}

func TestOrdinaryUserGetsTheSame(t *testing.T) {
	nobody, err := unprivilegedUser()
	must(t, err)
	if nobody == nil {
		t.Skip("every other test is running as an ordinary user already")
	}
	self, err := os.Executable()
	must(t, err)
	binary, err := os.ReadFile(self)
	must(t, err)
	dir := openTempDir(t)
	must(t, os.WriteFile(filepath.Join(dir, "test"), binary, 0o700))
	must(t, os.Chmod(filepath.Join(dir, "test"), 0o755))

	cmd := exec.CommandContext(t.Context(), "./test", "-test.run=OutlivesTheParent/SIG|FetchedOnce")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "TMPDIR="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: nobody}
	_, err = output(t.Context(), cmd)
	must(t, err)
}
