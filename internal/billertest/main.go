// Package billertest gives each test a world of real parts: a PostgreSQL database, a simulated
// Stripe over HTTP, and the built biller binary.
package billertest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"biller/internal/localpg"
	"biller/ledger"
)

var (
	// Server is the PostgreSQL that a package's tests share. Main starts it.
	Server *localpg.Server

	template string // a migrated database
	binDir   string
)

// Main is the TestMain of a package that uses worlds. Without a database the tests fail. Only -short skips them.
func Main(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "billertest:", err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	// The tests wait for processes as much as they compute. A -parallel flag is parsed later, and so wins.
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		return 0, err
	}
	flag.Parse()
	if testing.Short() {
		return m.Run(), nil
	}
	ctx := context.Background()
	Server, err = localpg.Start(ctx, localpg.Options{Parent: memoryDisk()})
	if err != nil {
		return 0, err
	}
	defer func() { _ = Server.Stop() }()
	template, err = Server.CreateDatabase(ctx, "")
	if err != nil {
		return 0, err
	}
	if err := migrate(ctx, Server.URL(template)); err != nil {
		return 0, err
	}
	binDir, err = os.MkdirTemp("", "biller-test-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(binDir) }()
	return m.Run(), nil
}

// memoryDisk is a directory in memory that has room for a server, or empty if the machine has none. Each test copies
// a database of some hundred files, which a disk's file system is slow to make and remove.
func memoryDisk() string {
	const path, room = "/dev/shm", 4 << 30
	var disk syscall.Statfs_t
	if syscall.Statfs(path, &disk) != nil || disk.Bavail*uint64(disk.Bsize) < room {
		return ""
	}
	return path
}

func migrate(ctx context.Context, url string) error {
	l, err := ledger.Connect(ledger.Options{URL: url})
	if err != nil {
		return err
	}
	defer l.Close()
	_, err = l.Migrate(ctx, "")
	return err
}

func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs PostgreSQL or the binary")
	}
}

// build makes the binary on first use, with the race detector if the tests have it.
var build = sync.OnceValues(func() (string, error) {
	if err := dependOnSources(); err != nil {
		return "", err
	}
	path := filepath.Join(binDir, "biller")
	args := []string{"build", "-o", path}
	race := debug.BuildSetting{Key: "-race", Value: "true"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, race) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "biller/cmd/biller")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build biller: %w\n%s", err, output)
	}
	return path, nil
})

// dependOnSources keeps `go test` from reusing a result once the binary's code has changed. Its cache knows only the
// files that the test process itself has looked at.
func dependOnSources() error {
	const files = `{{if and .Module .Module.Main}}{{$dir := .Dir}}
		{{- range .GoFiles}}{{$dir}}/{{.}}{{"\n"}}{{end}}
		{{- range .EmbedFiles}}{{$dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	list, err := exec.Command("go", "list", "-deps", "-f", files, "biller/cmd/biller").Output()
	if err != nil {
		return fmt.Errorf("list biller's sources: %w", err)
	}
	for line := range strings.Lines(string(list)) {
		if _, err := os.Stat(strings.TrimSuffix(line, "\n")); err != nil {
			return err
		}
	}
	return nil
}

// Binary is the path of the built biller.
func Binary(t testing.TB) string {
	t.Helper()
	skipIfShort(t)
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}
