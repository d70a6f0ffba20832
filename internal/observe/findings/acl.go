package findings

import (
	"fmt"
	"regexp"
	"strings"
)

// A server gives one code for a bad login and a missing right, so only its words tell them apart.
var (
	badSecret  = regexp.MustCompile(`(?i)check signature failed`)
	badAccount = regexp.MustCompile(`username cannot be null|User:.* (not found|is disabled)|No acl config for|No accessKey is configured`)
)

// IsLoginRefusal says whether a RocketMQ server's words refuse the account itself.
func IsLoginRefusal(words string) bool {
	return badSecret.MatchString(words) || badAccount.MatchString(words)
}

// RefusedLogin reports words for which [IsLoginRefusal] holds.
func (r *Report) RefusedLogin(accessKey, words string) {
	switch {
	case accessKey == "":
		r.Add(Fault, Login, "the cluster has ACL on, and the job has no account", "set access_key and secret_key, or ROCKETMQ_ACCESS_KEY and ROCKETMQ_SECRET_KEY")
	case badSecret.MatchString(words):
		r.Add(Fault, Login, fmt.Sprintf("the secret key of account %q is wrong", accessKey), "mend secret_key or ROCKETMQ_SECRET_KEY; with ACL 2.0 it is the user's password")
	default:
		r.Add(Fault, Login, fmt.Sprintf("account %q is unknown or disabled", accessKey), "mend access_key or ROCKETMQ_ACCESS_KEY, or create the account with `mqadmin createUser`")
	}
}

// Grant says how to allow an account actions, such as "Sub,Get", on resources, such as "Topic:orders".
func Grant(accessKey, actions string, resources ...string) string {
	return fmt.Sprintf("run `mqadmin createAcl -n NAME_SERVER -c CLUSTER -s User:%s -r %s -a %s -d Allow`, or with ACL 1.0 allow that in plain_acl.yml",
		accessKey, strings.Join(resources, ","), actions)
}
