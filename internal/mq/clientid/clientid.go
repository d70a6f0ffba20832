// Package clientid makes the ids under which Sluice joins consumer groups, and reads them back.
// Brokers list members by id alone, so the id is where a member says what it is.
package clientid

import (
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// A Role is what a member does in its group. Running processes of different releases must agree on these.
type Role string

const (
	// Pull is a plain pull consumer.
	Pull Role = "pull"
	// Pop is a push or simple source.
	Pop Role = "pop"

	jobPrefix = "job."
)

// Worker is the role of a pipeline's pull source. The job has no id until it is planned.
func Worker(jobID string) Role { return Role(jobPrefix + jobID) }

// IsWorker says whether the role is a pipeline's.
func (r Role) IsWorker() bool { return strings.HasPrefix(string(r), jobPrefix) }

// Admits says whether a worker can share its group with another. One that is still planning reads
// nothing and so disturbs nobody, but must itself plan nothing in the group of a job that exists.
func (r Role) Admits(other Role) bool {
	return r.IsWorker() && (r == other || other == jobPrefix)
}

// New returns an id that is unique even among processes with the same host name and process id.
func New(role Role) string {
	host, _ := os.Hostname() // It only helps operators.
	return fmt.Sprintf("%s@%d@sluice-%s-%s", host, os.Getpid(), role, rand.Text()[:12])
}

var ours = regexp.MustCompile(`@sluice-([a-z0-9.]+)-[A-Z2-7]{12}$`)

// RoleOf returns "" for an id that [New] did not make.
func RoleOf(id string) Role {
	if match := ours.FindStringSubmatch(id); match != nil {
		return Role(match[1])
	}
	return ""
}
