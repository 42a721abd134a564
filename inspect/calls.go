package inspect

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/rpc3"
)

const (
	incoming = "in"
	outgoing = "out"

	// A program may make up any number of names. Those past maxFunctions share a row.
	maxFunctions   = 1000
	otherFunctions = "(others)"
	// So may a client. Those that are not registered have a limit of their own, and so crowd out no others.
	maxUnknown   = 100
	otherUnknown = "(other unknown names)"
)

func directionOf(isOutgoing bool) string {
	if isOutgoing {
		return outgoing
	}
	return incoming
}

// A callPoint is in calls a second, and the mean of their seconds.
type callPoint struct{ Calls, Errors, Latency figure }

type callCounts struct {
	Calls, Errors, Bytes uint64
	NotRun               uint64 // the errors that reached no handler, and so have no latency and no size
	spent                time.Duration
}

func (c callCounts) since(old callCounts, elapsed float64) callPoint {
	return callPoint{
		Calls: ratio(c.Calls-old.Calls, elapsed), Errors: ratio(c.Errors-old.Errors, elapsed),
		Latency: ratio((c.spent - old.spent).Seconds(), float64(c.Calls-c.NotRun-(old.Calls-old.NotRun))),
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
type callTotalPoint struct{ In, Out, InErrors, OutErrors figure }

// calls counts an RPC's calls as they end.
type calls struct {
	mu        sync.Mutex
	functions map[functionKey]*function
	unknown   int // how many of them were not registered
	total     history[callTotalPoint]
}

func (c *calls) interceptor(direction string) rpc3.Interceptor {
	return func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
		start := time.Now()
		err := next(ctx)
		outcome := err
		if direction == incoming {
			outcome = observe.Outcome(ctx, call, err)
		}
		if !observe.Parting(call.Name, outcome) {
			c.record(functionKey{direction, call.Name}, call.Size, time.Since(start), outcome)
		}
		return err
	}
}

func (c *calls) record(key functionKey, size int, took time.Duration, err error) {
	var message string
	if err != nil {
		message = errorText(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.function(key, false)
	f.counts.Calls++
	f.counts.Bytes += uint64(size)
	f.counts.spent += took
	f.latencies.add(took)
	if err != nil {
		f.fail(message)
	}
}

func (f *function) fail(message string) {
	f.counts.Errors++
	f.lastError = message
}

// notRun counts an incoming call that the interceptor has not seen.
func (c *calls) notRun(failure observe.Failure) {
	if observe.Parting(failure.Name, failure.Err) {
		return
	}
	message := errorText(failure.Err)
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.function(functionKey{incoming, failure.Name}, failure.Unknown)
	f.counts.Calls++
	f.counts.NotRun++
	f.fail(message)
}

// failedLater counts the failure of a call that the interceptor has counted, or is about to.
func (c *calls) failedLater(failure observe.Failure) {
	key, message := functionKey{directionOf(failure.Outgoing), failure.Name}, errorText(failure.Err)
	c.mu.Lock()
	defer c.mu.Unlock()
	// The other end names the function in its report, so one that has not been called is unknown.
	c.function(key, failure.Outgoing).fail(message)
}

// function returns the row that a name counts in. It needs c.mu held.
func (c *calls) function(key functionKey, isUnknown bool) *function {
	switch {
	case c.functions[key] != nil:
		return c.functions[key]
	case isUnknown && c.unknown >= maxUnknown:
		key.name = otherUnknown
	case isUnknown:
		c.unknown++
	case len(c.functions)-c.unknown >= maxFunctions:
		key.name = otherFunctions
	}
	if c.functions == nil {
		c.functions = map[functionKey]*function{}
	}
	if c.functions[key] == nil {
		c.functions[key] = new(function)
	}
	return c.functions[key]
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

type functionRow struct {
	callCounts
	Key, Name, Direction string
	Median, P99, Longest figure // seconds
	History              history[callPoint]
	LastError            string
	Signature            string // of an incoming function that is registered
}

func (c *calls) latest() ([]*functionRow, history[callTotalPoint]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rows := make([]*functionRow, 0, len(c.functions))
	for key, f := range c.functions {
		name := printable(key.name, maxMessage)
		rows = append(rows, &functionRow{
			callCounts: f.counts, Key: name + " " + key.direction, Name: name, Direction: key.direction,
			Median: f.latencies.allBut(2), P99: f.latencies.allBut(100),
			Longest: seconds(f.latencies.longest).when(f.latencies.count > 0), History: f.history, LastError: f.lastError,
		})
	}
	return rows, c.total
}

var functionColumns = columns[functionRow]{
	"name":      by(func(f *functionRow) string { return f.Key }),
	"direction": by(func(f *functionRow) string { return f.Direction }),
	"rate":      by(func(f *functionRow) figure { return f.History.last().Calls }),
	"calls":     by(func(f *functionRow) uint64 { return f.Calls }),
	"errors":    by(func(f *functionRow) uint64 { return f.Errors }),
	"median":    by(func(f *functionRow) figure { return f.Median }),
	"p99":       by(func(f *functionRow) figure { return f.P99 }),
	"bytes":     by(func(f *functionRow) uint64 { return f.Bytes }),
}

type callsView struct {
	table[*functionRow]
	History  history[callTotalPoint]
	Selected *functionRow
}

func (w *watch) callsView(_ context.Context, q query) (any, error) {
	order, err := functionColumns.order(q, "name")
	if err != nil {
		return nil, err
	}
	rows, total := w.calls.latest()
	signatures := signaturesOf(w.rpc)
	for _, f := range rows {
		if f.Direction == incoming {
			f.Signature = signatures[f.Name]
		}
	}
	view := callsView{History: total, Selected: find(rows, func(f *functionRow) bool { return f.Key == q.function })}
	rows = slices.DeleteFunc(rows, func(f *functionRow) bool { return !q.matches(f.Key) })
	slices.SortFunc(rows, order)
	view.table = pageOf(rows, q)
	return view, nil
}

func signaturesOf(r *rpc3.RPC) map[string]string {
	signatures := map[string]string{}
	for _, s := range r.Functions() {
		signatures[s.Name] = printable(strings.TrimSpace("func("+strings.Join(s.Params, ", ")+") "+s.Result), maxMessage)
	}
	return signatures
}
