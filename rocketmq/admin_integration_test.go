//go:build integration

package rocketmq_test

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

// testCreateGroupAgain bars a group from consuming, which is a setting that a pull shows.
func (s *site) testCreateGroupAgain(t *testing.T) {
	q, _ := s.fresh(t, 1)
	barred := fmt.Sprint("barred-", names.Add(1))
	s.mqadmin(t, "updateSubGroup", "-c", lab.ClusterName, "-g", barred, "-s", "false")
	testkit.Must(t, s.client.CreateGroup(testContext(t), barred))
	_, err := s.client.Scan(testContext(t), barred, q, 0, func(*rocketmq.Message) bool { return true })
	wantError(t, err, rocketmq.ErrDenied, "subscription group no permission")
}
