package inspect

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/farcall/farcall/rpc3"
)

const (
	incoming = "in"
	outgoing = "out"

	// A program may make up any number of names. Those past maxFunctions share a row.
	maxFunctions   = 1000
	otherFunctions = "(others)"
)

// A callPoint is in calls a second, and the mean of their seconds.
type callPoint struct{ Calls, Errors, Latency float32 }

type callCounts struct {
	Calls, Errors, Bytes uint64
	spent                time.Duration
}

func (c callCounts) since(old callCounts, elapsed float64) callPoint {
	return callPoint{
		Calls: ratio(c.Calls-old.Calls, elapsed), Errors: ratio(c.Errors-old.Errors, elapsed),
		Latency: ratio((c.spent - old.spent).Seconds(), float64(c.Calls-old.Calls)),
	}
}

type functionKey struct{ direction, name string }

// A function is the calls of one name in one direction.
type function struct {
	counts, sampled callCounts
	latencies       histogram
	history         history[callPoint]
	lastError       string
}

// A callTotalPoint is in calls a second.
type callTotalPoint struct{ In, Out, InErrors, OutErrors float32 }

type calls struct {
	mu        sync.Mutex
	functions map[functionKey]*function
	total     history[callTotalPoint]
}

func (c *calls) interceptor(direction string) rpc3.Interceptor {
	return func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
		start := time.Now()
		err := next(ctx)
		c.record(functionKey{direction, call.Name}, call.Size, time.Since(start), err)
		return err
	}
}

func (c *calls) record(key functionKey, size int, took time.Duration, err error) {
	var message string
	if err != nil {
		message = printable(fmt.Sprint(err), maxMessage) // Sprint survives an Error method that panics
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.function(key)
	f.counts.Calls++
	f.counts.Bytes += uint64(size)
	f.counts.spent += took
	f.latencies.add(took)
	if err != nil {
		f.counts.Errors++
		f.lastError = message
	}
}

func (c *calls) function(key functionKey) *function {
	if f := c.functions[key]; f != nil {
		return f
	}
	if len(c.functions) >= maxFunctions && key.name != otherFunctions {
		return c.function(functionKey{key.direction, otherFunctions})
	}
	if c.functions == nil {
		c.functions = map[functionKey]*function{}
	}
	f := new(function)
	c.functions[key] = f
	return f
}

func (c *calls) sample(elapsed float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var total callTotalPoint
	for key, f := range c.functions {
		point := f.counts.since(f.sampled, elapsed)
		f.sampled = f.counts
		f.history.add(point)
		if key.direction == incoming {
			total.In, total.InErrors = total.In+point.Calls, total.InErrors+point.Errors
		} else {
			total.Out, total.OutErrors = total.Out+point.Calls, total.OutErrors+point.Errors
		}
	}
	c.total.add(total)
}

// A histogram counts durations from 1 ns to 18 minutes, in buckets that are each 9% wider than the last.
type histogram struct {
	buckets [40 * bucketsPerDoubling]uint64
	longest time.Duration
}

const bucketsPerDoubling = 8

func (h *histogram) add(d time.Duration) {
	h.buckets[min(int(math.Log2(float64(max(d, 1)))*bucketsPerDoubling), len(h.buckets)-1)]++
	h.longest = max(h.longest, d)
}

// rank returns the upper edge of the bucket that holds the nth shortest duration.
func (h *histogram) rank(n uint64) time.Duration {
	for i, count := range h.buckets[:len(h.buckets)-1] {
		if n <= count {
			return min(time.Duration(math.Exp2(float64(i+1)/bucketsPerDoubling)), h.longest)
		}
		n -= count
	}
	return h.longest
}

type functionRow struct {
	callCounts
	Key, Name, Direction string
	Median, P99, Longest float32 // seconds
	History              history[callPoint]
	LastError            string
}

func (c *calls) latest() ([]*functionRow, history[callTotalPoint]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rows := make([]*functionRow, 0, len(c.functions))
	for key, f := range c.functions {
		name, n := printable(key.name, maxMessage), f.counts.Calls
		rows = append(rows, &functionRow{
			callCounts: f.counts, Key: name + " " + key.direction, Name: name, Direction: key.direction,
			Median: seconds(f.latencies.rank(n - n/2)), P99: seconds(f.latencies.rank(n - n/100)),
			Longest: seconds(f.latencies.longest), History: f.history, LastError: f.lastError,
		})
	}
	return rows, c.total
}

var functionColumns = columns[functionRow]{
	"name":      by(func(f *functionRow) string { return f.Key }),
	"direction": by(func(f *functionRow) string { return f.Direction }),
	"rate":      by(func(f *functionRow) float32 { return f.History.last().Calls }),
	"calls":     by(func(f *functionRow) uint64 { return f.Calls }),
	"errors":    by(func(f *functionRow) uint64 { return f.Errors }),
	"median":    by(func(f *functionRow) float32 { return f.Median }),
	"p99":       by(func(f *functionRow) float32 { return f.P99 }),
	"bytes":     by(func(f *functionRow) uint64 { return f.Bytes }),
}

type callsView struct {
	table[*functionRow]
	History   history[callTotalPoint]
	Selected  *functionRow
	Signature string // of the selected function, if it is registered here
}

func (w *watch) callsView(_ context.Context, q query) (any, error) {
	order, err := functionColumns.order(q, "name")
	if err != nil {
		return nil, err
	}
	rows, total := w.calls.latest()
	view := callsView{History: total}
	if i := slices.IndexFunc(rows, func(f *functionRow) bool { return f.Key == q.function }); i >= 0 {
		view.Selected = rows[i]
		if rows[i].Direction == incoming {
			view.Signature = signatureOf(w.rpc, rows[i].Name)
		}
	}
	rows = slices.DeleteFunc(rows, func(f *functionRow) bool { return !q.matches(f.Key) })
	slices.SortFunc(rows, order)
	view.table = pageOf(rows, q)
	return view, nil
}

func signatureOf(r *rpc3.RPC, name string) string {
	for _, s := range r.Functions() {
		if s.Name == name {
			return printable(strings.TrimSpace("func("+strings.Join(s.Params, ", ")+") "+s.Result), maxMessage)
		}
	}
	return ""
}
