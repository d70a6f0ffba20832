package lab

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/testing/lab/daemon"
)

// SyncMaster are the settings of a master that confirms a send only once a slave has it, and waits 300 ms for that.
func SyncMaster() []string {
	return []string{"brokerRole=SYNC_MASTER", "totalReplicas=2", "inSyncReplicas=2", "slaveTimeout=300"}
}

// A Replica is a further process under a broker's name. It ends with the cluster.
type Replica struct {
	*daemon.Process
	addr string
}

// AddSlave starts a slave of the broker. It may take some seconds more to connect to its master.
func (b *Broker) AddSlave(ctx context.Context) (Replica, error) {
	return b.cluster.addReplica(ctx, b.Name, b.Name+"-slave", "brokerId=1", "brokerRole=SLAVE", "slaveReadEnable=true")
}

// AddDLedgerPair starts a broker that is a DLedger group of two, so that it commits nothing while the follower is
// away. It returns once the group has a leader, which is the first of the pair.
func (c *Cluster) AddDLedgerPair(ctx context.Context, name string) (leader *Broker, pair [2]Replica, err error) {
	port, err := daemon.FreePorts(2)
	if err != nil {
		return nil, pair, err
	}
	for i := range pair {
		pair[i], err = c.addReplica(ctx, name, fmt.Sprint(name, "-n", i), "enableDLegerCommitLog=true", "dLegerGroup="+name,
			fmt.Sprintf("dLegerPeers=n0-%s;n1-%s", daemon.Address(port), daemon.Address(port+1)), fmt.Sprint("dLegerSelfId=n", i))
		if err != nil {
			return nil, pair, err
		}
	}
	leads := -1
	type clusterInfo struct {
		BrokerAddrTable map[string]struct{ BrokerAddrs map[string]string }
	}
	err = awaitName(ctx, c, "the leader of "+name, &remoting.Command{Code: remoting.GetClusterInfo}, func(info clusterInfo) bool {
		leads = slices.IndexFunc(pair[:], func(r Replica) bool { return r.addr == info.BrokerAddrTable[name].BrokerAddrs["0"] })
		return leads >= 0
	})
	if err != nil {
		return nil, pair, err
	}
	return &Broker{Name: name, Addr: pair[leads].addr, cluster: c}, [2]Replica{pair[leads], pair[1-leads]}, nil
}

// addReplica keeps its files under a name of its own.
func (c *Cluster) addReplica(ctx context.Context, broker, own string, settings ...string) (Replica, error) {
	addr, err := c.configureBroker(own, append(settings, "brokerName="+broker))
	if err != nil {
		return Replica{}, err
	}
	server := c.brokerServer(own)
	err = c.startServer(ctx, server)
	return Replica{server.Running, addr}, err
}
