package release

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/pipelines/job/connectors"
)

func TestTheManifestsJobLoadsWithEitherStore(t *testing.T) {
	manifest, err := os.Open("../../../deploy/kubernetes.yaml")
	testkit.Must(t, err)
	defer manifest.Close()
	var configMap struct{ Data map[string]string }
	testkit.Must(t, yaml.NewDecoder(manifest).Decode(&configMap))
	path := filepath.Join(t.TempDir(), "job.yaml")
	testkit.Must(t, os.WriteFile(path, []byte(configMap.Data["job.yaml"]), 0o600))

	t.Setenv("NAMESRV", "127.0.0.1:9876")
	for _, store := range []string{"", "redis://127.0.0.1:6379/0"} {
		t.Setenv("STORE", store)
		_, err := job.Load(path, job.Options{Components: connectors.All()})
		testkit.Must(t, err)
	}
}
