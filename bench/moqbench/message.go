package moqbench

import (
	"encoding/binary"
	"errors"
)

// Each object's payload is one message, in network byte order.
// https://datatracker.ietf.org/doc/html/draft-evens-moq-bench#name-messages
const (
	typeStart      = 0x01
	typeData       = 0x02
	typeCompletion = 0x03

	startSize      = 17
	dataHeaderSize = 25
	completionSize = 21
)

var errMalformed = errors.New("a malformed benchmark message")

// A startMessage describes the track. Its interval is in milliseconds.
type startMessage struct {
	objectsPerGroup, firstObjectSize, remainingObjectSize, interval uint32
}

func (m startMessage) encode() []byte {
	b := append(make([]byte, 0, startSize), typeStart)
	b = binary.BigEndian.AppendUint32(b, m.objectsPerGroup)
	b = binary.BigEndian.AppendUint32(b, m.firstObjectSize)
	b = binary.BigEndian.AppendUint32(b, m.remainingObjectSize)
	return binary.BigEndian.AppendUint32(b, m.interval)
}

func parseStart(b []byte) (startMessage, error) {
	if len(b) != startSize || b[0] != typeStart {
		return startMessage{}, errMalformed
	}
	return startMessage{
		objectsPerGroup:     binary.BigEndian.Uint32(b[1:]),
		firstObjectSize:     binary.BigEndian.Uint32(b[5:]),
		remainingObjectSize: binary.BigEndian.Uint32(b[9:]),
		interval:            binary.BigEndian.Uint32(b[13:]),
	}, nil
}

// A dataMessage is sent sinceFirst milliseconds after the track's first one.
type dataMessage struct {
	group, object uint64
	sinceFirst    uint32
	data          []byte
}

func (m dataMessage) encode() []byte {
	b := append(make([]byte, 0, dataHeaderSize+len(m.data)), typeData)
	b = binary.BigEndian.AppendUint64(b, m.group)
	b = binary.BigEndian.AppendUint64(b, m.object)
	b = binary.BigEndian.AppendUint32(b, m.sinceFirst)
	b = binary.BigEndian.AppendUint32(b, uint32(len(m.data)))
	return append(b, m.data...)
}

func parseData(b []byte) (dataMessage, error) {
	if len(b) < dataHeaderSize || b[0] != typeData || int64(binary.BigEndian.Uint32(b[21:])) != int64(len(b)-dataHeaderSize) {
		return dataMessage{}, errMalformed
	}
	return dataMessage{
		group:      binary.BigEndian.Uint64(b[1:]),
		object:     binary.BigEndian.Uint64(b[9:]),
		sinceFirst: binary.BigEndian.Uint32(b[17:]),
		data:       b[dataHeaderSize:],
	}, nil
}

// A completionMessage says what was sent, and over how many milliseconds.
type completionMessage struct {
	objects, groups uint64
	duration        uint32
}

func (m completionMessage) encode() []byte {
	b := append(make([]byte, 0, completionSize), typeCompletion)
	b = binary.BigEndian.AppendUint64(b, m.objects)
	b = binary.BigEndian.AppendUint64(b, m.groups)
	return binary.BigEndian.AppendUint32(b, m.duration)
}

func parseCompletion(b []byte) (completionMessage, error) {
	if len(b) != completionSize || b[0] != typeCompletion {
		return completionMessage{}, errMalformed
	}
	return completionMessage{
		objects:  binary.BigEndian.Uint64(b[1:]),
		groups:   binary.BigEndian.Uint64(b[9:]),
		duration: binary.BigEndian.Uint32(b[17:]),
	}, nil
}
