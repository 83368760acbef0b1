package media

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/moqt/media/internal/container"
)

// A Frame describes an object of a media track. Its Track, Group and ID are
// the same at the publisher and at every subscriber.
type Frame struct {
	Track     string
	Group, ID uint64
	Type      string        // its frame_type: "IDR", "P", "audio", or empty in other tracks
	Time      time.Duration // when it is decoded, on the clock that the tracks share
	Size      int           // of the payload
}

// The metadata that MoMQ rules match.
const (
	keyFrameType     = "frame_type"
	keyTemporalLayer = "temporal_layer"
	keyObjectID      = "object_id"
	keyDependsOn     = "depends_on"
)

// The properties that time a LOC frame, from draft-ietf-moq-loc-04. Its earlier
// TIMESTAMP, which MoQT 19 has given another meaning, is only read.
const (
	propertyTimestamp, propertyOldTimestamp = 0x10, 0x06
	propertyTimescale                       = 0x08
)

func frameType(role container.Role, key bool) string {
	switch {
	case role == container.Audio:
		return "audio"
	case role != container.Video:
		return ""
	case key:
		return "IDR"
	default:
		return "P"
	}
}

// maxLayers is as many temporal layers as any codec has.
const maxLayers = 8

// Layers is an encoder's temporal pattern: the layer of each frame in decode
// order, repeated, and begun again at each keyframe. The zero value is one layer.
type Layers []int

// ParseLayers reads a pattern such as "0,2,1,2".
func ParseLayers(pattern string) (Layers, error) {
	var layers Layers
	for field := range strings.SplitSeq(pattern, ",") {
		layer, err := strconv.Atoi(strings.TrimSpace(field))
		if err != nil {
			return nil, fmt.Errorf("%q is not a list of layers such as 0,2,1,2", pattern)
		}
		layers = append(layers, layer)
	}
	return layers, layers.check()
}

func (l Layers) check() error {
	for i, layer := range l {
		if layer < 0 || layer >= maxLayers {
			return fmt.Errorf("layer %d is not from 0 to %d", layer, maxLayers-1)
		}
		if i == 0 && layer != 0 {
			return fmt.Errorf("the pattern begins with a keyframe's layer, which is 0 and not %d", layer)
		}
	}
	return nil
}

// of returns the layer of a group's object.
func (l Layers) of(id uint64) int {
	if len(l) == 0 {
		return 0
	}
	return l[id%uint64(len(l))]
}

// reference returns the object that a later one than the keyframe is predicted
// from: the latest of a lower layer or, in the base layer, the latest of its own.
func (l Layers) reference(id uint64) uint64 {
	above := max(l.of(id), 1)
	for id--; l.of(id) >= above; {
		id--
	}
	return id
}

// metadata describes the frame that is a group's object id.
func (l Layers) metadata(role container.Role, key bool, id uint64) moqt.Metadata {
	var m moqt.Metadata
	if typ := frameType(role, key); typ != "" {
		m = m.Add(keyFrameType, typ)
	}
	if role == container.Video {
		m = m.Add(keyTemporalLayer, strconv.Itoa(l.of(id)))
	}
	m = m.Add(keyObjectID, strconv.FormatUint(id, 10))
	if role == container.Video && id > 0 {
		m = m.Add(keyDependsOn, strconv.FormatUint(l.reference(id), 10))
	}
	return m
}

// notify calls a callback that may be nil.
func notify[T any](callback func(T), value T) {
	if callback != nil {
		callback(value)
	}
}
