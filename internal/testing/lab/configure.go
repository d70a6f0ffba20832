package lab

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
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
func (c *Cluster) configure(port int) error {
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
		// 4.9 loads these by name.
		"logback_namesrv.xml": "<configuration/>",
		"logback_broker.xml":  "<configuration/>",
		"logback_tools.xml":   "<configuration/>",
	}
	if c.options.ACL {
		files["tools.yml"] = fmt.Sprintf("accessKey: %s\nsecretKey: %s", c.Admin.AccessKey, c.Admin.SecretKey)
		files["plain_acl.yml"] = fmt.Sprintf(plainACL, c.Admin.AccessKey, c.Admin.SecretKey, c.User.AccessKey, c.User.SecretKey)
	}
	if certificates := c.Certificates; certificates != nil {
		files["ca.pem"] = string(certificates.Authority)
		files["server.pem"] = string(certificates.Server.Certificate)
		files["server.key"] = string(certificates.Server.Key)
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
	if c.Certificates != nil {
		maps.Copy(settings, map[string]any{
			"tlsTestModeEnable": false,
			"tlsCertPath":       c.conf("server.pem"),
			"tlsKeyPath":        c.conf("server.key"),
		})
	}
	return settings
}

func (c *Cluster) configureBroker(name string, port int, settings []string) error {
	store := filepath.Join(c.dir, name)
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
		lines = append(lines, "enablePropertyFilter=true",
			"mappedFileSizeCommitLog=134217728", "mappedFileSizeTimerLog=10485760", "maxHashSlotNum=100000", "maxIndexNum=400000")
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
	return os.WriteFile(c.conf(name+".conf"), []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

// tlsFlags are the JVM flags that give a server its certificate.
func (c *Cluster) tlsFlags() []string {
	if c.Certificates == nil {
		return nil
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
