package rpc3

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
)

// ResolveList returns a [PoolConfig.Resolve] for replicas that never change.
func ResolveList(addrs ...string) func(context.Context) ([]string, error) {
	addrs = slices.Clone(addrs)
	return func(context.Context) ([]string, error) { return slices.Clone(addrs), nil }
}

// ResolveDNS returns a [PoolConfig.Resolve] that takes each A and AAAA record of
// a name for a replica. addr is "name:port", and each replica's certificate must
// then have that name; or "name:port#fingerprint", if they share a key. A nil
// resolver is the system's.
func ResolveDNS(addr string, resolver *net.Resolver) func(context.Context) ([]string, error) {
	where, _, _ := strings.Cut(addr, "#")
	pin := addr[len(where):]
	return func(ctx context.Context) ([]string, error) {
		name, port, err := net.SplitHostPort(where)
		if err != nil {
			return nil, fmt.Errorf(`want "name:port" or "name:port#fingerprint": %w`, err)
		}
		ips, err := resolver.LookupNetIP(ctx, "ip", name)
		if err != nil {
			return nil, err
		}
		var addrs []string
		for _, ip := range ips {
			addrs = append(addrs, strings.TrimSuffix(name, ".")+"@"+net.JoinHostPort(ip.Unmap().String(), port)+pin)
		}
		return addrs, nil
	}
}
