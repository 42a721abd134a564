package otelfarcall

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
)

// other stands for every value that is not told apart.
const other = "_OTHER"

const (
	kindKey       = attribute.Key("farcall.call.kind")
	causeKey      = attribute.Key("farcall.close.cause")
	percentileKey = attribute.Key("farcall.percentile")
	queueKey      = attribute.Key("farcall.queue")
	reasonKey     = attribute.Key("farcall.reason")
	carrierKey    = attribute.Key("farcall.carrier")
	stageKey      = attribute.Key("farcall.refusal.stage")
	roomKindKey   = attribute.Key("farcall.room.kind")
	typeKey       = attribute.Key("farcall.replica.type")
	fieldKey      = attribute.Key("farcall.replica.field")
)

var (
	system   = semconv.RPCSystemNameKey.String("farcall")
	transmit = semconv.NetworkIODirectionTransmit
	receive  = semconv.NetworkIODirectionReceive
)

// A label is the attribute's value for an error. In a list, the first that matches applies.
type label struct {
	err  error
	name string
}

var failures = []label{
	{context.DeadlineExceeded, "deadline_exceeded"},
	{context.Canceled, "canceled"},
	{errors.NetworkIDManagerUnavailable, "network_id_manager_unavailable"},
	{errors.ObjectDoesNotExist, "object_does_not_exist"},
	{errors.FunctionIndexOutOfRange, "function_index_out_of_range"},
	{errors.FunctionNotRegistered, "function_not_registered"},
	{errors.FunctionNoLongerRegistered, "function_no_longer_registered"},
	{errors.MethodCalledAsFunction, "method_called_as_function"},
	{errors.FunctionCalledAsMethod, "function_called_as_method"},
	{errors.BadArguments, "bad_arguments"},
	{errors.Forbidden, "forbidden"},
	{errors.HandlerFailed, "handler_failed"},
	{errors.HandlerPanicked, "handler_panicked"},
	{errors.Busy, "busy"},
	{errors.BadResult, "bad_result"},
	{peer.ErrClosed, "connection_closed"},
	{peer.ErrQueueFull, "queue_full"},
	{peer.ErrTooLarge, "too_large"},
}

var causes = []label{
	{peer.ErrTimeout, "timeout"},
	{peer.ErrReset, "reset"},
	{peer.ErrTooSlow, "too_slow"},
	{peer.ErrOverLimit, "over_limit"},
	{peer.ErrProtocol, "protocol"},
	{peer.ErrBanned, "banned"},
	{peer.ErrClosedByRemote, "closed_by_remote"},
	{peer.ErrClosed, "closed"},
	{peer.ErrReplaced, "replaced"},
	{peer.ErrWrongVersion, "wrong_version"},
	{peer.ErrBadCredentials, "bad_credentials"},
	{peer.ErrFull, "full"},
	{peer.ErrNotAccepting, "not_accepting"},
	{room.ErrNotFound, "no_room"},
	{room.ErrRefused, "refused"},
	{room.ErrFailed, "room_failed"},
}

func labelOf(err error, labels []label, otherwise string) string {
	for _, l := range labels {
		if errors.Is(err, l.err) {
			return l.name
		}
	}
	return otherwise
}
