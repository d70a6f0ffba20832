package lab

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/internal/testing/lab/daemon"
)

const logbackXML = `<configuration>
  <appender name="out" class="org.apache.rocketmq.logging.ch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder><pattern>%d %p %c{0} %m%n</pattern></encoder>
  </appender>
  <root level="${lab.log:-WARN}"><appender-ref ref="out"/></root>
</configuration>`

// plainACL is the account file of ACL 1.0.
const plainACL = `accounts:
- {accessKey: %s, secretKey: %s, admin: true, defaultTopicPerm: PUB|SUB, defaultGroupPerm: PUB|SUB}
- {accessKey: %s, secretKey: %s, admin: false, defaultTopicPerm: PUB|SUB, defaultGroupPerm: PUB|SUB}
`

// configure writes what all servers and tools share. The name server has port, and the proxy the next two.
func (c *Cluster) configure(port int, certificates *Certificates) error {
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	proxy, err := json.Marshal(c.proxySettings(port+1, port+2))
	if err != nil {
		return err
	}
	files := map[string]string{
		"hosts":        "127.0.0.1 localhost " + hostname,
		"namesrv.conf": fmt.Sprintf("listenPort=%d\nbindAddress=127.0.0.1", port),
		"proxy.json":   string(proxy),
		"logback.xml":  logbackXML,
		"ca.pem":       string(certificates.Authority),
		"server.pem":   string(certificates.Server.Certificate),
		"server.key":   string(certificates.Server.Key),
		// 4.9 loads these by name.
		"logback_namesrv.xml": "<configuration/>",
		"logback_broker.xml":  "<configuration/>",
		"logback_tools.xml":   "<configuration/>",
	}
	if c.options.ACL {
		files["tools.yml"] = fmt.Sprintf("accessKey: %s\nsecretKey: %s", c.Admin.AccessKey, c.Admin.SecretKey)
		files["plain_acl.yml"] = fmt.Sprintf(plainACL, c.Admin.AccessKey, c.Admin.SecretKey, c.User.AccessKey, c.User.SecretKey)
	}
	if err := os.Mkdir(c.conf(""), 0o700); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(c.conf(name), []byte(content+"\n"), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) innerCredentials() string {
	return fmt.Sprintf(`{"accessKey":%q,"secretKey":%q}`, c.Admin.AccessKey, c.Admin.SecretKey)
}

func (c *Cluster) proxySettings(grpcPort, remotingPort int) map[string]any {
	settings := map[string]any{
		"rocketMQClusterName": ClusterName,
		"namesrvAddr":         c.NameServer,
		"grpcServerPort":      grpcPort,
		"remotingListenPort":  remotingPort,
		"localServeAddr":      "127.0.0.1",
		"remotingAccessAddr":  "127.0.0.1",
		// With no key, a proxy spends seconds on making one, even if it serves no TLS.
		"tlsTestModeEnable": false,
		"tlsCertPath":       c.conf("server.pem"),
		"tlsKeyPath":        c.conf("server.key"),
	}
	if c.options.ACL {
		maps.Copy(settings, map[string]any{
			"authenticationEnabled":                true,
			"authorizationEnabled":                 true,
			"enableAclRpcHookForClusterMode":       true,
			"authenticationMetadataProvider":       "org.apache.rocketmq.proxy.auth.ProxyAuthenticationMetadataProvider",
			"authorizationMetadataProvider":        "org.apache.rocketmq.proxy.auth.ProxyAuthorizationMetadataProvider",
			"innerClientAuthenticationCredentials": c.innerCredentials(),
		})
	}
	return settings
}

// testSettings make a broker cheap to run, and patient with a machine that runs many.
var testSettings = []string{
	"enablePropertyFilter=true",
	"mappedFileSizeCommitLog=134217728", "mappedFileSizeTimerLog=10485760", "maxHashSlotNum=100000", "maxIndexNum=400000",
	// Each flush of the timer compares 38 MB, byte by byte. The thread that saves transaction metrics spins for its first interval.
	"timerFlushIntervalMs=3600000", "transactionMetricFlushInterval=500", "timerPutMessageThreadNum=1", "timerGetMessageThreadNum=1",
	// A broker would otherwise refuse a send that has waited for 200 ms, and all sends while one takes a second.
	"brokerFastFailureEnable=false", "osPageCacheBusyTimeOutMills=60000",
}

// configureBroker writes a broker's settings, and returns its address.
func (c *Cluster) configureBroker(name string, settings []string) (string, error) {
	// A broker also listens two below its port, and one above for replication.
	first, err := daemon.FreePorts(4)
	if err != nil {
		return "", err
	}
	port, store := first+2, filepath.Join(c.dir, name)
	lines := []string{
		"brokerClusterName=" + ClusterName, "brokerName=" + name, "namesrvAddr=" + c.NameServer,
		fmt.Sprint("listenPort=", port), fmt.Sprint("haListenPort=", port+1),
		"bindAddress=127.0.0.1", "brokerIP1=127.0.0.1", "brokerIP2=127.0.0.1",
		"storePathRootDir=" + store, "storePathCommitLog=" + filepath.Join(store, "commitlog"),
		"registerNameServerPeriod=10000",
		// No deletion because something else has filled the disk.
		"diskMaxUsedSpaceRatio=95", "cleanFileForciblyEnable=false",
	}
	if !c.options.Stock {
		lines = append(lines, testSettings...)
	}
	switch {
	case c.options.ACL && isV4(c.options.Version):
		lines = append(lines, "aclEnable=true")
	case c.options.ACL:
		lines = append(lines, "authenticationEnabled=true", "authorizationEnabled=true",
			"authenticationMetadataProvider=org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider",
			"authorizationMetadataProvider=org.apache.rocketmq.auth.authorization.provider.LocalAuthorizationMetadataProvider",
			fmt.Sprintf(`initAuthenticationUser={"username":%q,"password":%q}`, c.Admin.AccessKey, c.Admin.SecretKey),
			"innerClientAuthenticationCredentials="+c.innerCredentials())
	}
	lines = append(append(lines, c.options.Settings...), settings...)
	return daemon.Address(port), os.WriteFile(c.conf(name+".conf"), []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

// tlsFlags are the JVM flags that give a server its certificate.
func (c *Cluster) tlsFlags() []string {
	if c.Certificates == nil {
		return []string{"-Dtls.server.mode=disabled"} // which spares it the making of a key
	}
	flags := []string{
		"-Dtls.test.mode.enable=false",
		"-Dtls.server.certPath=" + c.conf("server.pem"), "-Dtls.server.keyPath=" + c.conf("server.key"),
	}
	if c.options.ClientCertificates {
		flags = append(flags, "-Dtls.server.need.client.auth=require", "-Dtls.server.authClient=true",
			"-Dtls.server.trustCertPath="+c.conf("ca.pem"))
	}
	return flags
}
