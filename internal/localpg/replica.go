package localpg

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Replica is a read-only server that streams every database of its primary.
// Stop it like any other.
type Replica struct {
	*Server
	primary *Server
}

// Replica starts a streaming replica, without disturbing the server's clients.
func (s *Server) Replica(ctx context.Context) (*Replica, error) {
	standby, err := start(ctx, s.options, s.source, func(standby *Server, ctx context.Context) error {
		return standby.run(ctx, "pg_basebackup", "--dbname="+s.URL("postgres"), "--pgdata=data",
			"--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")
	})
	if err != nil {
		return nil, err
	}
	return &Replica{Server: standby, primary: s}, nil
}

// CatchUp returns once the replica shows all that the primary has committed.
func (r *Replica) CatchUp(ctx context.Context) error {
	var position string
	if err := r.primary.admin.QueryRowContext(ctx, `SELECT pg_current_wal_flush_lsn()`).Scan(&position); err != nil {
		return fmt.Errorf("read the primary's position: %w", err)
	}
	return r.await(ctx, "catch up", `SELECT pg_last_wal_replay_lsn() >= $1`, position)
}

// LeaveBehind lets the replica catch up and then cuts it off: nothing that the
// primary commits after the call returns will ever reach it.
func (r *Replica) LeaveBehind(ctx context.Context) error {
	if err := r.CatchUp(ctx); err != nil {
		return err
	}
	// Pausing the replay would not do: a promotion applies all that was received.
	if _, err := r.admin.ExecContext(ctx, `ALTER SYSTEM SET primary_conninfo = ''`); err != nil {
		return fmt.Errorf("cut the replica off: %w", err)
	}
	if err := r.await(ctx, "reload its settings", `SELECT pg_reload_conf()`); err != nil {
		return err
	}
	return r.await(ctx, "stop streaming",
		`SELECT current_setting('primary_conninfo') = '' AND NOT EXISTS (SELECT FROM pg_stat_wal_receiver)`)
}

// Promote makes the replica a writable server, at its own URL.
func (r *Replica) Promote(ctx context.Context) error {
	if err := r.await(ctx, "begin its promotion", `SELECT pg_promote(wait => false)`); err != nil {
		return err
	}
	return r.await(ctx, "finish its promotion", `SELECT NOT pg_is_in_recovery()`)
}

// TakeOver is a failover beneath live clients: the replica is promoted, the
// primary crashes, and the primary's URLs lead to the replica from then on.
func (r *Replica) TakeOver(ctx context.Context) error {
	if err := r.Promote(ctx); err != nil {
		return err
	}
	r.primary.Crash()
	return os.Symlink(r.socket(), r.primary.socket())
}

func (s *Server) socket() string {
	return filepath.Join(s.SocketDir(), fmt.Sprintf(".s.PGSQL.%d", port))
}

// await repeats a query until it returns true.
func (r *Replica) await(ctx context.Context, goal, query string, args ...any) error {
	err := poll(ctx, func(ctx context.Context) (done bool, err error) {
		err = r.admin.QueryRowContext(ctx, query, args...).Scan(&done)
		return done, err
	})
	if err != nil {
		return fmt.Errorf("wait for the replica to %s: %w", goal, err)
	}
	return nil
}
