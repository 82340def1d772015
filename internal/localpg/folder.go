package localpg

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// supervisor is a shell script that cleans a folder up from outside, since a
// killed process runs no deferred call.
//
// Its first read returns when the parent ends or removes the folder, because only
// the parent holds the other end of its standard input. It then signals its process
// group to quit. Its second read returns when the last process started in the folder
// has ended, because each of them inherits the other end of descriptor 3.
const supervisor = `
trap '' HUP INT QUIT TERM
read -r _
kill -s QUIT 0
kill -s CONT 0
read -r _ <&3
command -p rm -rf -- "$1"
`

// A folder is a private directory and the processes that work in it. All of
// them go when it is removed or this process ends.
type folder struct {
	path  string
	owner *syscall.Credential // nil for the current user
	group int                 // the supervisor's process group

	parentAlive *os.File
	inUse       *os.File
	removed     chan struct{}
	removeErr   error
}

// fitsSocket matches a directory that leaves room for a socket's path (103
// bytes on macOS) and needs no quoting in a URL or a list of hosts.
var fitsSocket = regexp.MustCompile(`^/[\w./-]{0,60}$`)

// newServerFolder makes a folder in which PostgreSQL can run and listen.
func newServerFolder(ctx context.Context, parent string) (*folder, error) {
	owner, err := unprivilegedUser()
	if err != nil {
		return nil, err
	}
	parent = cmp.Or(parent, os.TempDir())
	if !fitsSocket.MatchString(parent) || !canEnter(ctx, owner, parent) {
		parent = "/tmp"
	}
	return newFolder(parent, owner)
}

// unprivilegedUser returns nobody for root, which PostgreSQL refuses to run
// as, and nil for anyone else.
func unprivilegedUser() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL refuses root, so run this as an ordinary user: %w", err)
	}
	// The IDs are signed on macOS, where nobody is -2.
	uid, uidErr := strconv.ParseInt(nobody.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(nobody.Gid, 10, 64)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func canEnter(ctx context.Context, who *syscall.Credential, dir string) bool {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", ":")
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: who}
	return cmd.Run() == nil
}

func newFolder(parent string, owner *syscall.Credential) (*folder, error) {
	f := &folder{path: filepath.Join(parent, "biller-pg-"+randomName()), owner: owner}
	// The supervisor comes first, so the directory is never without one.
	if err := f.supervise(); err != nil {
		return nil, err
	}
	if err := os.Mkdir(f.path, 0o700); err != nil {
		return nil, errors.Join(err, f.remove())
	}
	if err := f.handOver(f.path); err != nil {
		return nil, errors.Join(err, f.remove())
	}
	return f, nil
}

func randomName() string { return strings.ToLower(rand.Text()[:12]) }

func (f *folder) supervise() error {
	parentGone, parentAlive, err := os.Pipe()
	if err != nil {
		return err
	}
	defer parentGone.Close()
	unused, inUse, err := os.Pipe()
	if err != nil {
		return errors.Join(err, parentAlive.Close())
	}
	defer unused.Close()

	cmd := exec.Command("/bin/sh", "-c", supervisor, "localpg-supervisor", f.path)
	cmd.Stdin = parentGone
	cmd.ExtraFiles = []*os.File{unused}
	// In a group of their own, the supervisor and the server miss the terminal's
	// Ctrl-C, and the parent can still use the database while it winds down.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return errors.Join(err, parentAlive.Close(), inUse.Close())
	}
	f.group = cmd.Process.Pid
	f.parentAlive = parentAlive
	f.inUse = inUse
	f.removed = make(chan struct{})
	// This goroutine also keeps the pipes from the garbage collector, which
	// would close them under a caller that held on to nothing but a URL.
	go func() {
		f.removeErr = cmd.Wait()
		close(f.removed)
	}()
	return nil
}

// remove returns once the processes and the directory are gone.
func (f *folder) remove() error {
	_ = f.parentAlive.Close() // fails only when repeated
	_ = f.inUse.Close()
	<-f.removed
	if f.removeErr != nil {
		return fmt.Errorf("remove %s: %w", f.path, f.removeErr)
	}
	return nil
}

// command prepares a process that runs as the folder's owner and ends with it.
func (f *folder) command(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = f.path
	// Without a valid locale, postgres refuses to start on macOS.
	cmd.Env = append(cmd.Environ(), "LC_ALL=C", "TMPDIR="+f.path)
	cmd.ExtraFiles = []*os.File{f.inUse}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: f.owner, Setpgid: true, Pgid: f.group}
	return cmd
}

// output runs cmd to its end. If it fails, the error holds what it printed.
func output(ctx context.Context, cmd *exec.Cmd) (string, error) {
	printed, err := cmd.CombinedOutput()
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil && len(printed) > 0:
		return "", fmt.Errorf("%s (%w)", bytes.TrimSpace(printed), err)
	}
	return string(printed), err
}

// handOver gives a tree that this process made to the folder's owner.
func (f *folder) handOver(tree string) error {
	if f.owner == nil {
		return nil
	}
	return filepath.WalkDir(tree, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(f.owner.Uid), int(f.owner.Gid))
	})
}
