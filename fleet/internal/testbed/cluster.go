package testbed

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const nodeCount = 3

type nodeConfig struct {
	Name, Dir       string
	Port, RoutePort int
	Routes          string
}

func runNode(cfg nodeConfig) (url string, err error) {
	node, err := server.NewServer(&server.Options{
		ServerName: cfg.Name, Host: "127.0.0.1", Port: cfg.Port, JetStream: true, StoreDir: cfg.Dir, NoLog: true, NoSigs: true,
		// Clients are not told the other nodes' addresses, or they would find a way around a relay.
		Cluster: server.ClusterOpts{Name: "testbed", Host: "127.0.0.1", Port: cfg.RoutePort, NoAdvertise: true},
		Routes:  server.RoutesFromStr(cfg.Routes),
	})
	if err != nil {
		return "", err
	}
	node.Start()
	if !node.ReadyForConnections(20 * time.Second) {
		return "", errors.New("the NATS node cannot listen")
	}
	return node.ClientURL(), nil
}

// A Cluster is three NATS nodes. It must be closed.
type Cluster struct {
	Nodes   []*Process
	configs []nodeConfig
}

// StartCluster keeps the nodes' files under dir.
func StartCluster(dir string) (*Cluster, error) {
	ports, err := freePorts(2 * nodeCount)
	if err != nil {
		return nil, err
	}
	var routes []string
	for _, port := range ports[nodeCount:] {
		routes = append(routes, fmt.Sprintf("nats://127.0.0.1:%d", port))
	}
	c := &Cluster{Nodes: make([]*Process, nodeCount)}
	for i := range nodeCount {
		name := fmt.Sprint("node", i)
		c.configs = append(c.configs, nodeConfig{name, filepath.Join(dir, name), ports[i], ports[nodeCount+i], strings.Join(routes, ",")})
		if err := c.Start(i); err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

// Start starts a node that is not running.
func (c *Cluster) Start(node int) (err error) {
	c.Nodes[node], err = start(role{Node: &c.configs[node]})
	return err
}

// URL lists all the nodes.
func (c *Cluster) URL() string {
	var urls []string
	for _, cfg := range c.configs {
		urls = append(urls, fmt.Sprintf("nats://127.0.0.1:%d", cfg.Port))
	}
	return strings.Join(urls, ",")
}

// Leader returns the node that leads a bucket, and how many others hold it.
func (c *Cluster) Leader(ctx context.Context, bucket string) (node, followers int, err error) {
	conn, err := nats.Connect(c.URL())
	if err != nil {
		return 0, 0, err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return 0, 0, err
	}
	stream, err := js.Stream(ctx, "KV_"+bucket)
	if err != nil {
		return 0, 0, err
	}
	cluster := stream.CachedInfo().Cluster
	_, err = fmt.Sscanf(cluster.Leader, "node%d", &node)
	return node, len(cluster.Replicas), err
}

// Close kills the nodes.
func (c *Cluster) Close() {
	for _, node := range c.Nodes {
		if node != nil {
			node.Kill()
		}
	}
}
