package s3lab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/internal/testing/lab/daemon"
)

const accounts = `{"identities": [
	{"name": "writer", "credentials": [{"accessKey": "` + AccessKey + `", "secretKey": "` + SecretKey + `"}], "actions": ["Admin", "Read", "List", "Write"]},
	{"name": "reader", "credentials": [{"accessKey": "` + ReaderKey + `", "secretKey": "` + SecretKey + `"}], "actions": ["Read", "List"]}
]}`

// ReadyBucket takes writes as soon as SeaweedFS has started. The first write to another can wait 20 s for a volume.
const ReadyBucket = "ready"

// Start runs SeaweedFS with its files in a folder. It takes the program from where .ci/run installs it.
func Start(ctx context.Context, folder string) (*Server, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	config := filepath.Join(folder, "accounts.json")
	if err := os.WriteFile(config, []byte(accounts), 0o600); err != nil {
		return nil, err
	}
	args := []string{
		"-logtostderr", "server", "-dir=" + folder, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.electionTimeout=1s",
		"-master.volumeSizeLimitMB=1024", "-volume.max=200", "-volume.minFreeSpace=0", "-s3", "-s3.config=" + config, "-s3.port.iceberg=0",
	}
	ports := []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}
	first, err := daemon.FreePorts(len(ports))
	if err != nil {
		return nil, err
	}
	for i, flag := range ports {
		args = append(args, fmt.Sprintf("-%s=%d", flag, first+i))
	}
	s := new(Server)
	if err := s.connect(daemon.Address(first)); err != nil {
		return nil, err
	}
	weed := &daemon.Daemon{Log: filepath.Join(folder, "weed.log"), Ready: s.takesWrites, Command: func() *exec.Cmd {
		cmd := exec.Command(filepath.Join(cache, "sluice-lab", "seaweedfs", "bin", "weed"), args...)
		cmd.Dir = folder
		return cmd
	}}
	s.Restart, s.Close = weed.Restart, weed.Kill
	return s, weed.Restart(ctx)
}

// takesWrites needs every part of the server to be up.
func (s *Server) takesWrites(ctx context.Context) error {
	exists, err := s.Client.BucketExists(ctx, ReadyBucket)
	if err == nil && !exists {
		err = s.Client.MakeBucket(ctx, ReadyBucket, minio.MakeBucketOptions{})
	}
	if err != nil {
		return err
	}
	data := make([]byte, 4096)
	_, err = s.Client.PutObject(ctx, ReadyBucket, "probe", bytes.NewReader(data), int64(len(data)), "", "", minio.PutObjectOptions{})
	return err
}
