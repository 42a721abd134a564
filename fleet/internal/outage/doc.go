// Package outage tests a fleet of real processes, on a NATS cluster of three, while parts of both fail.
package outage
