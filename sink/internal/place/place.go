// Package place words where a sink leads, for [sink.Info].
package place

import (
	"slices"
	"strings"
)

// On names a topic, table or bucket on some servers. Their order and their logins make no difference.
func On(name string, servers ...string) string {
	hosts := make([]string, len(servers))
	for i, server := range servers {
		hosts[i] = server[strings.LastIndex(server, "@")+1:]
	}
	slices.Sort(hosts)
	return name + " on " + strings.Join(hosts, ",")
}
