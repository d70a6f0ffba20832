package cli

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

const readToken = "reads: {token: 0123456789abcdef}\n"

const balancesJob = `name: balances
source:
  pull: {nameservers: "${NAMESRV}", topic: orders, group: balances}
steps:
  - aggregate: {name: balances, key: account, fields: {cents: sum(cents)}}
sink: {stdout: {}}
`

func listen(t *testing.T, file string) (_ *invocation, url string) {
	run := start(t, "run", file, "--listen", "127.0.0.1:0").await("url=")
	return run, regexp.MustCompile(`url=(http://.*)/`).FindStringSubmatch(run.stderr.String())[1]
}

func statusOf(t *testing.T, method, url, token string) int {
	request, err := http.NewRequestWithContext(t.Context(), method, url, http.NoBody)
	testkit.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	reply, err := http.DefaultClient.Do(request)
	testkit.Must(t, err)
	testkit.Must(t, reply.Body.Close())
	return reply.StatusCode
}

func TestAnyWorkerAnswersForAnyKey(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 2)
	const accounts = 12
	var transfers strings.Builder
	for i := range 2 * accounts {
		fmt.Fprintf(&transfers, `{"account":"a/%d","cents":%[1]d}`+"\n", i%accounts)
	}
	feed(t, transfers.String(), "produce", "--topic", "orders").want(0)
	shared := "shuffle: topic\nshuffle_partitions: 4\ncheckpoint: {interval: 50ms, lease: 1s, store: 'redis://" + miniredis.RunT(t).Addr() + "'}\n"
	file := writeFile(t, "job.yaml", balancesJob+shared+readToken)
	first, firstURL := listen(t, file)
	second, secondURL := listen(t, file)
	second.await("tasks=")
	testkit.Await(t, "every transfer is counted", func() bool { return len(first.lines())+len(second.lines()) >= 2*accounts })
	wantAll := func(flags ...string) {
		for i := range accounts {
			start(t, append([]string{"get", file, "balances", fmt.Sprint("a/", i)}, flags...)...).wantLines(fmt.Sprintf(`{"account":"a/%d","cents":%d}`, i, 2*i))
		}
	}
	wantAll("--url", firstURL)
	wantAll("--url", secondURL)
	start(t, "get", file, "balances", "nobody").want(exitFailure, "has no row")
	start(t, "get", file, "balance", "a/1").want(exitUsage, "balances")
	start(t, "get", file, "balances", "a/1", "more").want(exitUsage, "account")
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		if code := statusOf(t, method, firstURL+"/rows/balances?key=a/1", "0123456789abcdeg"); code != http.StatusUnauthorized {
			t.Errorf("%s with a wrong token gives %d", method, code)
		}
	}

	first.interrupt().want(0)
	wantAll()
	second.interrupt().want(0)
	start(t, "get", file, "balances", "a/1").want(exitFailure, "no worker of the job is running")
}

func TestReadsAreOffWithoutAToken(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	file := writeFile(t, "job.yaml", balancesJob)
	run, url := listen(t, file)
	if code := statusOf(t, http.MethodGet, url+"/rows/balances?key=a", ""); code != http.StatusForbidden {
		t.Errorf("got the status %d", code)
	}
	start(t, "get", file, "balances", "a", "--url", url).want(exitUsage, "reads by key are off")
	run.interrupt().want(0)
	start(t, "run", writeFile(t, "job.yaml", balancesJob+readToken)).want(exitUsage, "add --listen")
	start(t, "lint", writeFile(t, "job.yaml", balancesJob+"reads: {token: short}\n")).want(exitUsage, "16 characters")
}
