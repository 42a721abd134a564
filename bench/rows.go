package main

import (
	"fmt"
	"time"

	"github.com/farcall/farcall/bench/internal/arena"
	"github.com/farcall/farcall/bench/internal/enet"
	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/bench/internal/rooms"
	"github.com/farcall/farcall/bench/internal/stack"
	"github.com/farcall/farcall/bench/internal/work"
)

const (
	ours  = "farcall"
	tenth = "farcall-tenth" // with a tenth of the work, to see how costs grow

	// linear bounds the growth of a cost per unit of work: none, with a fifth for noise.
	linear = 1.2
)

var (
	farcall stack.Farcall
	grpc    stack.GRPC
	netRPC  stack.NetRPC
	drpc    stack.DRPC
)

// rows returns every benchmark, in the order of the report.
func rows() []harness.Row {
	return []harness.Row{
		invoke(), concurrent(), oneWay(), stream(), fanout(), bulk(), idle(), roomCall(), roomOneWay(),
		pooled(), pooledConcurrent(),
		loss("loss", "Delivery at 60 Hz, 50 ms round trip, 5% loss", 0, versus("quic-go", 0.5), versus("kcp-go", 0.5)),
		loss("loss-bursts", "The same loss in 30 ms bursts", 30*time.Millisecond, absolute(130)),
		arenaTick(), arenaWall(), arenaBytes(), arenaScript(), arenaCapacity(),
		matches("rooms", 200), matches("rooms-40", 40),
		growConns(), growIdle(), growObjects(), growSize(),
	}
}

func invoke() harness.Row {
	return row("invoke", "Add(1, 2), one caller",
		metrics(lower(work.P50, "µs", versus("grpc-go", 0.6)), lower(work.P99, "µs"), lower(work.Allocs, "per call")),
		by(ours, work.Latency(farcall)),
		by("grpc-go", work.Latency(grpc)),
		by("net-rpc", work.Latency(netRPC)),
		by("drpc", work.Latency(drpc)),
		by("quic-go", work.Latency(stack.QUIC)),
		by("kcp-go", work.Latency(stack.KCP)),
		by("enet", enet.Latency),
		by("pion-sctp", work.Latency(stack.SCTP)),
		by("udp", work.Latency(stack.UDP)))
}

func concurrent() harness.Row {
	const callers = 64
	return row("concurrent", "Add, 64 callers on one connection",
		perCall(15, versus("grpc-go", 8), versus("net-rpc", 1), versus("drpc", 1), versus("drpc-pool", 1)),
		by(ours, work.Concurrent(farcall, callers)),
		by("grpc-go", work.Concurrent(grpc, callers)),
		by("net-rpc", work.Concurrent(netRPC, callers)),
		by("drpc", work.Concurrent(drpc, callers)),
		by("drpc-pool", work.Concurrent(stack.DRPC{Pool: callers}, callers)))
}

func pooled() harness.Row {
	return pooledAndDirect("pool", "Add(1, 2) from one caller, through a pool and directly", work.Latency,
		lower(work.P50, "µs", withinOfDirect(1.1)...), lower(work.P99, "µs"), lower(work.Allocs, "per call"))
}

func pooledConcurrent() harness.Row {
	return pooledAndDirect("pool-concurrent", "Add from 64 callers, through a pool and directly",
		func(s work.Service) harness.Benchmark { return work.Concurrent(s, 64) },
		higher(work.Rate, "calls/s", withinOfDirect(0.9)...), lower(work.Allocs, "per call"), lower(work.CPU, "µs per call"))
}

const direct, idempotent = "farcall-direct", "farcall-idempotent"

func withinOfDirect(factor float64) []harness.Target {
	return []harness.Target{versus(direct, factor), {Subject: idempotent, Rival: direct, Bound: factor}}
}

func pooledAndDirect(name, title string, workload func(work.Service) harness.Benchmark, m ...harness.Metric) harness.Row {
	return row(name, title, m,
		by(ours, workload(stack.Pooled{})),
		by(idempotent, workload(stack.Pooled{Idempotent: true})),
		by(direct, workload(farcall)))
}

func oneWay() harness.Row {
	return row("oneway", "One-way reliable calls with one int",
		perCall(2, versus("enet", 1.2)),
		by(ours, work.OneWay(farcall.Numbers)),
		by("enet", enet.OneWay),
		by("grpc-go", work.OneWay(grpc.Numbers)),
		by("drpc", work.OneWay(drpc.Numbers)),
		by("quic-go", work.OneWay(stack.QUIC.Numbers)),
		by("kcp-go", work.OneWay(stack.KCPBatched.Numbers)))
}

func stream() harness.Row {
	return row("stream", "A stream of ints, to a server or from it",
		metrics(
			higher(work.Rate, "items/s", versus("grpc-go", 2), harness.Target{Subject: "farcall-structs", Rival: "grpc-go", Bound: 2}),
			lower(work.Allocs, "per item"), lower(work.CPU, "µs per item")),
		by(ours, work.OneWay(stack.IntStreams.ToServer)),
		by("farcall-structs", work.OneWay(stack.StructStreams.ToServer)),
		by("farcall-from-server", work.OneWay(stack.IntStreams.FromServer)),
		by("farcall-structs-from-server", work.OneWay(stack.StructStreams.FromServer)),
		by("grpc-go", work.OneWay(grpc.Numbers)),
		by("drpc", work.OneWay(drpc.Numbers)))
}

func roomCall() harness.Row {
	return inAndOutOfRoom("room-call", "Add from one caller to a polled server, in a room and outside",
		func(p stack.Polled) harness.Benchmark { return work.Concurrent(p, 1) })
}

func roomOneWay() harness.Row {
	return inAndOutOfRoom("room-oneway", "One-way reliable calls to a polled server, in a room and outside",
		func(p stack.Polled) harness.Benchmark { return work.OneWay(p.Numbers) })
}

func inAndOutOfRoom(name, title string, workload func(stack.Polled) harness.Benchmark) harness.Row {
	const outside = "farcall-outside"
	return row(name, title,
		metrics(lower(work.CPU, "µs per call", versus(outside, 1.1)), higher(work.Rate, "calls/s"), lower(work.Allocs, "per call")),
		by(ours, workload(stack.Polled{InRoom: true})),
		by(outside, workload(stack.Polled{})))
}

func perCall(allocations float64, rate ...harness.Target) []harness.Metric {
	return metrics(higher(work.Rate, "calls/s", rate...), lower(work.Allocs, "per call", absolute(allocations)), lower(work.CPU, "µs per call"))
}

func fanout() harness.Row {
	return row("fanout", "1,000 connections at 30 Hz, 400 bytes out and 20 back",
		perMessage(versus("udp", 2)),
		by(ours, work.Fanout(farcall.Star, 1000)),
		by("udp", work.Fanout(stack.UDPStar, 1000)),
		by("quic-go", work.Fanout(stack.QUICStar, 1000)))
}

func perMessage(cpu harness.Target) []harness.Metric {
	return metrics(lower(work.CPU, "µs per message", cpu), lower(work.Allocs, "per message"), higher(work.Delivered, "%"))
}

func bulk() harness.Row {
	const size = 1 << 20
	return row("bulk", "1 MiB arguments",
		metrics(higher(work.Throughput, "MB/s", versus("pion-sctp", 0.8)), lower(work.CPU, "ms per message"), lower(work.Allocated, "MB per message")),
		by(ours, work.Bulk(farcall.Blobs, size)),
		by("pion-sctp", work.Bulk(stack.SCTP.Blobs, size)),
		by("grpc-go", work.Bulk(grpc.Blobs, size)),
		by("net-rpc", work.Bulk(netRPC.Blobs, size)),
		by("drpc", work.Bulk(drpc.Blobs, size)),
		by("quic-go", work.Bulk(stack.QUIC.Blobs, size)),
		by("kcp-go", work.Bulk(stack.KCPBatched.Blobs, size)))
}

func idle() harness.Row {
	const conns = 5000
	return row("idle", "A server's idle connection, with 5,000 open",
		metrics(lower(work.Memory, "KB", absolute(96)), lower(work.Goroutines, "", absolute(6)), lower(work.CPU, "µs per second")),
		by(ours, work.Idle(farcall, conns)),
		by("grpc-go", work.Idle(grpc, conns)),
		by("net-rpc", work.Idle(netRPC, conns)),
		by("drpc", work.Idle(drpc, conns)),
		by("quic-go", work.Idle(stack.QUIC, conns)))
}

func loss(name, title string, burst time.Duration, p99 ...harness.Target) harness.Row {
	return row(name, title,
		metrics(lower(work.P99, "ms", p99...), lower(work.P50, "ms"), lower(work.Wire, "bytes per message")),
		by(ours, work.Loss(farcall.BlobsOver, burst)),
		by("quic-go", work.Loss(stack.QUIC.BlobsOver, burst)),
		by("kcp-go", work.Loss(stack.KCP.BlobsOver, burst)),
		by("kcp-go-fec", work.Loss(stack.KCPWithFEC.BlobsOver, burst)),
		by("pion-sctp", work.Loss(stack.SCTP.BlobsOver, burst)))
}

func arenaTick() harness.Row {
	// Colyseus takes half the time if the movers were made one after another, so its time is judged there.
	const best = "colyseus-adjacent"
	adjacent := arena.Standard
	adjacent.Adjacent = true
	return row("arena", "Replicating 10,000 objects to 1,000 clients",
		metrics(
			lower(work.CPU, "ms per tick", versus(best, 0.1), harness.Target{Subject: "farcall-grid", Rival: best, Bound: 0.25}),
			lower(arena.WholeCPU, "ms per tick", versus("floor", 4)),
			lower(arena.Payload, "bytes per client and tick", versus("colyseus", 0.7)),
			lower(work.Wire, "bytes per client and tick"),
			higher(work.Rate, "ticks/s"),
			higher(work.Delivered, "%")),
		by(ours, arena.Farcall(arena.Standard, false)),
		by("farcall-grid", arena.Farcall(arena.Standard, true)),
		by("floor", arena.Floor(arena.Standard)),
		by("colyseus", arena.Colyseus(arena.Standard, true)),
		by(best, arena.Colyseus(adjacent, true)),
		by("colyseus-float32", arena.Colyseus(arena.Standard, false)))
}

func arenaWall() harness.Row {
	return row("arena-wall", "How long the arena's tick lasts, on one core and on two",
		metrics(lower(arena.Wall, "ms per tick"), lower(work.CPU, "ms per tick"), higher(work.Delivered, "%")),
		by("farcall-1-core", arena.WallTime(arena.Standard, 1, false)),
		by("farcall-2-cores", arena.WallTime(arena.Standard, 2, false)),
		by("farcall-grid-1-core", arena.WallTime(arena.Standard, 1, true)),
		by("farcall-grid-2-cores", arena.WallTime(arena.Standard, 2, true)))
}

func arenaBytes() harness.Row {
	return row("arena-bytes", "2,000 objects, all moving, seen by 50 clients",
		metrics(lower(arena.Payload, "bytes per update"), lower(work.Wire, "bytes per update"), higher(work.Delivered, "%")),
		by(ours, arena.Farcall(arena.Crowded, false)),
		by("colyseus", arena.Colyseus(arena.Crowded, true)),
		by("colyseus-float32", arena.Colyseus(arena.Crowded, false)))
}

func arenaScript() harness.Row {
	return row("arena-script", "The TypeScript client applies the updates of arena-bytes",
		metrics(lower(work.CPU, "ns per update", versus("colyseus", 1)), higher(work.Delivered, "%")),
		by(ours, arena.Script(arena.Crowded)),
		by("colyseus", arena.ColyseusDecoder(arena.Crowded, true)),
		by("colyseus-float32", arena.ColyseusDecoder(arena.Crowded, false)))
}

func arenaCapacity() harness.Row {
	return row("arena-capacity", "Arena clients held at 30 Hz on real sockets, sharing the server's machine",
		metrics(higher(arena.Clients, "", absolute(1500)), lower(work.CPU, "the server's ms per tick"), lower(arena.ClientCPU, "ms per tick")),
		by(ours, arena.Capacity(arena.Standard)))
}

func matches(name string, count int) harness.Row {
	return row(name, fmt.Sprint(count, " rooms of 8 players at 30 Hz"),
		metrics(
			lower(work.CPU, "ms a second for a room", versus("colyseus", 1.0/3)), lower(work.Memory, "KB a room"),
			higher(work.Delivered, "%"), higher(rooms.Inputs, "% run")),
		by(ours, rooms.Farcall(count)),
		by("colyseus", rooms.Colyseus(count)))
}

func growConns() harness.Row {
	return row("grow-conns", "Ten times the busy connections: 1,000 against 100",
		perMessage(versus(tenth, linear)),
		by(ours, work.Fanout(farcall.Star, 1000)),
		by(tenth, work.Fanout(farcall.Star, 100)))
}

func growIdle() harness.Row {
	return row("grow-idle", "Ten times the idle connections: 5,000 against 500",
		metrics(lower(work.Memory, "KB each", versus(tenth, linear)), lower(work.CPU, "µs per second each", versus(tenth, linear))),
		by(ours, work.Idle(farcall, 5000)),
		by(tenth, work.Idle(farcall, 500)))
}

func growObjects() harness.Row {
	many := arena.Standard
	many.Clients = 100
	few := many
	few.Objects /= 10
	return row("grow-objects", "Ten times the objects on one field, for 100 clients: 10,000 against 1,000",
		metrics(lower(work.CPU, "ms per tick", versus(tenth, 10*linear)), lower(work.Memory, "MB", versus(tenth, 10*linear))),
		by(ours, arena.Farcall(many, false)),
		by(tenth, arena.Farcall(few, false)))
}

func growSize() harness.Row {
	return row("grow-size", "Ten times the message size: 1 MB against 100 KB",
		metrics(lower(work.CPU, "ms per message", versus(tenth, 10*linear)), lower(work.Allocated, "MB per message", versus(tenth, 10*linear))),
		by(ours, work.Bulk(farcall.Blobs, 1_000_000)),
		by(tenth, work.Bulk(farcall.Blobs, 100_000)))
}

func row(name, title string, metrics []harness.Metric, contenders ...harness.Contender) harness.Row {
	return harness.Row{Name: name, Title: title, Metrics: metrics, Contenders: contenders}
}

func by(name string, b harness.Benchmark) harness.Contender {
	return harness.Contender{Name: name, Benchmark: b}
}

func metrics(m ...harness.Metric) []harness.Metric { return m }

func lower(name, unit string, targets ...harness.Target) harness.Metric {
	return harness.Metric{Name: name, Unit: unit, Targets: targets}
}

func higher(name, unit string, targets ...harness.Target) harness.Metric {
	return harness.Metric{Name: name, Unit: unit, Targets: targets, HigherIsBetter: true}
}

func versus(rival string, factor float64) harness.Target {
	return harness.Target{Subject: ours, Rival: rival, Bound: factor}
}

func absolute(bound float64) harness.Target { return harness.Target{Subject: ours, Bound: bound} }
