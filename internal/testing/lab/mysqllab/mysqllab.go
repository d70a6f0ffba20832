// Package mysqllab runs a MariaDB server on loopback for tests and benchmarks, or the MySQL server
// whose program the variable SLUICE_MYSQLD names.
package mysqllab

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice/sluice/internal/testing/lab/daemon"
)

// A Server has a database called lab, and a root account with no password. Its sql_mode is not strict.
type Server struct {
	daemon.Daemon
	// URL and DB are root's.
	URL string
	DB  *sql.DB
}

// Start makes a database in a folder, and waits until its server answers. Flags go to the server.
func Start(ctx context.Context, folder string, flags ...string) (*Server, error) {
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(folder, "mysql"), "--tmpdir=" + folder}
	program, own := "mariadbd", []string{}
	initialize := exec.CommandContext(ctx, "mariadb-install-db", append(common, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	if other := os.Getenv("SLUICE_MYSQLD"); other != "" {
		program, own = other, []string{"--mysqlx=OFF"}
		initialize = exec.CommandContext(ctx, program, append(common, "--initialize-insecure")...)
	}
	if output, err := initialize.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s, which .ci/run installs: %w\n%s", initialize.Path, err, output)
	}
	setUp := filepath.Join(folder, "mysql.sql")
	if err := os.WriteFile(setUp, []byte("CREATE DATABASE IF NOT EXISTS lab CHARACTER SET utf8mb4;\n"), 0o600); err != nil {
		return nil, err
	}
	port, err := daemon.FreePorts(1)
	if err != nil {
		return nil, err
	}
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr, config.DBName = "root", "tcp", fmt.Sprint("127.0.0.1:", port), "lab"
	config.Params, config.Logger = map[string]string{"time_zone": "'+00:00'"}, new(mysql.NopLogger)
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "mysql://root@" + config.Addr + "/lab", DB: sql.OpenDB(connector)}
	s.Log, s.Ready = filepath.Join(folder, "mysql.log"), s.DB.PingContext
	// The socket's path is taken from the data folder, since a whole one might be too long.
	serving := []string{"--user=root", "--bind-address=127.0.0.1", fmt.Sprint("--port=", port), "--socket=socket", "--init-file=" + setUp, "--sql-mode="}
	s.Command = func() *exec.Cmd { return exec.Command(program, slices.Concat(common, serving, own, flags)...) }
	return s, s.Restart(ctx)
}

// Close kills the server.
func (s *Server) Close() {
	_ = s.DB.Close()
	s.Kill()
}
