//go:build integration

package stored_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/sluice/sluice/internal/mq/stored"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestEveryNameThatRocketMQReservesIsASystemProperty(t *testing.T) {
	for _, version := range []string{lab.V5, lab.V4} {
		classpath, err := lab.Classpath(version)
		testkit.Must(t, err)
		jar := filepath.Join(filepath.Dir(classpath), "rocketmq-common-"+version+".jar")
		listing, err := exec.CommandContext(t.Context(), "javap", "-constants", "-cp", jar, "org.apache.rocketmq.common.message.MessageConst").Output()
		testkit.Must(t, err)
		constants := regexp.MustCompile(`String (?:PROPERTY_\w+|DUP_INFO) = "(.+)";`).FindAllSubmatch(listing, -1)
		if len(constants) < 30 {
			t.Fatalf("found only %d names in %s", len(constants), jar)
		}
		for _, constant := range constants {
			if name := string(constant[1]); !stored.IsSystemProperty(name) {
				t.Errorf("%s reserves %s, and a copy would pass it on", version, name)
			}
		}
	}
}
