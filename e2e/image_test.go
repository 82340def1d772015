//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"biller/internal/billertest"
)

// buildah has a store of its own, and needs neither a container engine nor a registry.
type buildah struct {
	shell
	store string
}

func (b buildah) do(args ...string) string {
	b.t.Helper()
	return b.run("buildah", append([]string{"--root", b.store + "/root", "--runroot", b.store + "/run", "--storage-driver", "vfs"}, args...)...)
}

// build makes the image from the Dockerfile, on a builder made of busybox and this machine's Go.
func (b buildah) build() {
	busybox, err := exec.LookPath("busybox")
	must(b.t, err)
	builder := b.do("from", "scratch")
	b.do("copy", builder, busybox, "/bin/busybox")
	b.do("copy", builder, "/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/certs/ca-certificates.crt")
	b.do("run", "--isolation", "chroot", builder, "/bin/busybox", "sh", "-c", "/bin/busybox --install -s /bin && mkdir -p /tmp")
	b.do("config", "--env", "PATH=/go/bin:/bin", "--env", "GOROOT=/go", "--env", "GOMODCACHE=/modules", "--env", "GOCACHE=/cache", "--env", "GOPROXY=off", builder)
	b.do("commit", builder, "localhost/builder")

	b.run("go", "mod", "download")
	b.do("build", "--isolation", "chroot", "--pull=never", "--tag", "localhost/biller",
		"--build-arg", "GO_IMAGE=localhost/builder", "--build-arg", "VERSION=v0.0.0-e2e",
		"--volume", b.run("go", "env", "GOROOT")+":/go:ro", "--volume", b.run("go", "env", "GOMODCACHE")+":/modules",
		"--volume", b.run("go", "env", "GOCACHE")+":/cache", ".")
}

func TestImageIsSmallAndBillsFromInside(t *testing.T) {
	b := buildah{inCheckout(t), t.TempDir()}
	b.build()
	if user := b.do("inspect", "--type", "image", "--format", "{{.OCIv1.Config.User}}", "localhost/biller"); user != "65532:65532" {
		t.Errorf("the image runs as %q", user)
	}
	container := b.do("from", "--pull=never", "localhost/biller")
	files, size := contents(t, b.do("mount", container))
	t.Logf("the image holds %.1f MB", float64(size)/1e6)
	if want := []string{"biller", "etc/ssl/certs/ca-certificates.crt"}; !slices.Equal(files, want) || size > 40e6 {
		t.Errorf("the image holds %q in %d bytes, want %q in under 40 MB", files, size, want)
	}

	w := billertest.New(t)
	w.Subscribe("tokyo", "timezone=Asia/Tokyo", "start=2027-03-02")
	w.Subscribe("lima", "timezone=America/Lima", "start=2027-03-02")
	w.At("2027-03-01T16:00:00Z")
	w.Env["DATABASE_URL"], w.Env["BILLER_CLOCK"] = overTCP(w), w.Sim.Now().Format(time.RFC3339)
	inside := []string{"run", "--isolation", "chroot", "--volume", b.dir + "/testdata/import/libreoffice.xlsx:/book.xlsx:ro"}
	for name, value := range w.Env {
		inside = append(inside, "--env", name+"="+value)
	}
	biller := func(args ...string) string {
		return b.do(slices.Concat(inside, []string{container, "/biller"}, args)...)
	}
	wantText(t, biller("version"), "v0.0.0-e2e", "schema")
	biller("migrate")
	biller("doctor")
	biller("run")
	biller("run")
	w.WantPayments("tokyo 2027-03-02 2999 usd")
	biller("import", "--dry-run", "--bill-past", "/book.xlsx")
}

func contents(t *testing.T, root string) (files []string, size int64) {
	must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files, size = append(files, path), size+info.Size()
		}
		return err
	}))
	return files, size
}

// overTCP is the world's database on loopback, since the container cannot see its socket.
func overTCP(w *billertest.World) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	w.T.Cleanup(func() { _ = listener.Close() })
	socket := filepath.Join(w.Server.SocketDir(), fmt.Sprint(".s.PGSQL.", w.Server.Port()))
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client, socket)
		}
	}()
	return fmt.Sprintf("postgres://postgres@%s/%s?sslmode=disable", listener.Addr(), w.Database)
}

func relay(client net.Conn, socket string) {
	defer client.Close()
	server, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	_, _ = io.Copy(server, client)
}
