package fleet

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/fleet/internal/record"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// signals carries the signals of groups between members. It is safe for concurrent use.
type signals struct {
	rpc     *rpc3.RPC
	nats    *nats.Conn
	subject string
}

// listen passes the other members' signals on, one at a time, until the connection is closed.
func (s signals) listen() error {
	warnings := rate.Sometimes{Interval: time.Second}
	_, err := s.nats.Subscribe(s.subject, func(msg *nats.Msg) {
		signal, err := record.Parse[record.Signal](msg.Data)
		if err == nil {
			err = s.deliver(signal)
		}
		if err != nil {
			warnings.Do(func() { s.rpc.Config().Logger.Warn("farcall: a signal from the fleet failed", "error", err) })
		}
	})
	return err
}

func (s signals) deliver(signal record.Signal) error {
	args := make([]any, len(signal.Args))
	for i, arg := range signal.Args {
		args[i] = arg
	}
	return s.rpc.Group(signal.Group).Target().Signal(signal.Name, args...)
}

func (s signals) send(group, name string, args []any) error {
	encoded, err := s.encode(args)
	if err != nil {
		return err
	}
	data, err := record.Encode(record.Signal{Group: group, Name: name, Args: encoded})
	if err != nil {
		return err
	}
	err = s.nats.Publish(s.subject, data)
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return fmt.Errorf("it takes %d bytes, and NATS allows %d: %w", len(data), s.nats.MaxPayload(), peer.ErrTooLarge)
	case err != nil:
		err = fmt.Errorf("it reaches no other server, as NATS is out of reach: %w", err)
	}
	return errors.Join(err, s.rpc.Group(group).Target().Signal(name, args...))
}

// encode writes arguments as the RPC would.
func (s signals) encode(args []any) (encoded []codec.Raw, err error) {
	cfg, refers := s.rpc.Config(), false
	encoder := codec.Encoder{Limits: cfg.Limits, Dialect: cfg.Dialect, Ref: func(netid.Networked) netid.ID {
		refers = true
		return 0
	}}
	values.Configure(&encoder, values.Settings{Logger: cfg.Logger, ForPeers: true})
	for _, arg := range args {
		if _, skip := arg.(*rpc3.Caller); skip {
			continue
		}
		raw, err := encoder.Append(nil, arg)
		if refers {
			err = errors.New("it refers to a networked object, which other servers do not have")
		}
		if err != nil {
			return nil, fmt.Errorf("argument %d: %w", len(encoded)+1, err)
		}
		encoded = append(encoded, raw)
	}
	return encoded, nil
}
