// Package pools holds a pool to the contracts in docs/pools.md: on a simulated
// network, under random faults, and with real processes.
package pools
