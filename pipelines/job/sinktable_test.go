package job_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestFaultsOfATableSinkAreFoundWithoutConnecting(t *testing.T) {
	for _, kind := range []string{"postgres", "mysql"} {
		sound := strings.Replace(header, "{stdout: {}}", "{"+kind+": {url: '"+kind+"://u:hunter2@127.0.0.1:1/db', table: t, key: id, op: type, columns: {id: id}}}", 1)
		for _, zone := range []string{"", "UTC", "+08:00", "-03:30", "Etc/GMT-8", "Europe/London"} {
			_, err := load(t, strings.Replace(sound, "table: t", "table: t, zone: "+zone+" ", 1), "127.0.0.1:1", nil)
			testkit.Must(t, err)
		}
		for _, test := range []struct{ old, new, want string }{
			{"key: id", "key: sku", `"sku" twice, or it is not among the columns`},
			{"key: id, ", "", "needs a key"},
			{"op: type", "op: upsert", `write '"upsert"' for fixed text`},
			{", columns: {id: id}", "", "the sink needs columns"},
			{"{id: id}", "{id: id +}", "cannot read the expression"},
			{"table: t", "table: t, zone: +8", "or an offset such as +08:00"},
			{"table: t", "table: t, timeout: 1s", "at least 2s"},
			{"hunter2", "hunter2/", "percent-encoded"},
		} {
			_, err := load(t, strings.Replace(sound, test.old, test.new, 1), "127.0.0.1:1", nil)
			testkit.WantError(t, err, test.want)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error shows the password: %v", err)
			}
		}
	}
}
