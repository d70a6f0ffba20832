package redisconn

import (
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"
)

func says(err error, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

// Advice says how to mend the URL that has led to an error, or nothing if the URL is not at fault.
func Advice(err error) string {
	switch {
	case goredis.IsAuthError(err), says(err, "NOAUTH", "WRONGPASS", "ERR AUTH"):
		return "check the user and password"
	case says(err, "DB index is out of range", "SELECT is not allowed"):
		return "check the database number"
	case says(err, "x509:"):
		return "check its certificate and the host name"
	}
	return ""
}

// LacksRight says that the user may not run a command or touch a key, in a script or outside one.
func LacksRight(err error) bool {
	return goredis.IsPermissionError(err) || says(err, "user executing the script can't", "ACL failure in script", "unknown command")
}

// refused tells a command that is not on offer from one that failed this time.
func refused(err error) bool {
	return err != nil && (goredis.IsPermissionError(err) || strings.HasPrefix(err.Error(), "ERR ") || says(err, "not supported"))
}
