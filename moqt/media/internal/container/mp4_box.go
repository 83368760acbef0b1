package container

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/abema/go-mp4"
)

// Sections named in the mp4 files are those of ISO/IEC 14496-12. The boxes'
// nesting is walked here, in memory; go-mp4 reads and writes their fields.

const (
	boxHeaderLen      = 8
	largeBoxHeaderLen = 16

	sizeToEnd = 0 // the box extends to the end of the stream
	sizeLarge = 1 // a 64-bit size follows the type
)

// A box's body aliases the bytes that it was split from.
type box struct {
	typ  string
	body []byte
}

type boxes []box

// splitBoxes returns the boxes that b consists of (section 4.2).
func splitBoxes(b []byte) (boxes, error) {
	const maxBoxes = 4096
	var list boxes
	for len(b) >= boxHeaderLen { // QuickTime ends some lists with four zeros
		typ, size, header := string(b[4:boxHeaderLen]), uint64(binary.BigEndian.Uint32(b)), uint64(boxHeaderLen)
		if size == sizeLarge && len(b) >= largeBoxHeaderLen {
			size, header = binary.BigEndian.Uint64(b[boxHeaderLen:]), largeBoxHeaderLen
		} else if size == sizeToEnd {
			size = uint64(len(b))
		}
		if size < header || size > uint64(len(b)) {
			return nil, fmt.Errorf("a %q box declares %d bytes where %d are left", typ, size, len(b))
		}
		if len(list) == maxBoxes {
			return nil, fmt.Errorf("over %d boxes in one", maxBoxes)
		}
		list, b = append(list, box{typ, b[header:size]}), b[size:]
	}
	return list, nil
}

func (list boxes) find(typ string) (box, bool) {
	for _, b := range list {
		if b.typ == typ {
			return b, true
		}
	}
	return box{}, false
}

func (list boxes) has(typ string) bool {
	_, ok := list.find(typ)
	return ok
}

// without returns a copy of the list that lacks the boxes of a type.
func (list boxes) without(typ string) boxes {
	return slices.DeleteFunc(slices.Clone(list), func(b box) bool { return b.typ == typ })
}

// descend returns the children of the first box along a path of types.
func (list boxes) descend(path ...string) (boxes, error) {
	for _, typ := range path {
		b, ok := list.find(typ)
		if !ok {
			return nil, fmt.Errorf("no %s box", typ)
		}
		var err error
		if list, err = splitBoxes(b.body); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// decode fills each dst from the first box of its type, which must exist.
func (list boxes) decode(dsts ...mp4.IBox) error {
	for _, dst := range dsts {
		b, ok := list.find(dst.GetType().String())
		if !ok {
			return fmt.Errorf("no %s box", dst.GetType())
		}
		if err := b.decode(dst); err != nil {
			return err
		}
	}
	return nil
}

func (b box) decode(dst mp4.IBox) error {
	if _, err := mp4.Unmarshal(bytes.NewReader(b.body), uint64(len(b.body)), dst, mp4.Context{}); err != nil {
		return fmt.Errorf("bad %s box: %w", b.typ, err)
	}
	return nil
}

// encodeBox returns the box for fields that were decoded or made here.
func encodeBox(fields mp4.IBox) box {
	var body bytes.Buffer
	if _, err := mp4.Marshal(&body, fields, mp4.Context{}); err != nil {
		panic(fmt.Sprintf("container: encoding %s: %v", fields.GetType(), err))
	}
	return box{fields.GetType().String(), body.Bytes()}
}

// parent returns a box with the given children.
func parent(typ string, children ...box) box { return box{typ, boxes(children).append(nil)} }

func (list boxes) append(dst []byte) []byte {
	for _, b := range list {
		dst = binary.BigEndian.AppendUint32(dst, uint32(boxHeaderLen+len(b.body)))
		dst = append(append(dst, b.typ...), b.body...)
	}
	return dst
}

// A boxHeader places a top-level box in its stream.
type boxHeader struct {
	typ   string
	start int64
	size  int64 // of the body; negative if it extends to the end of the stream
}

func (h boxHeader) String() string { return fmt.Sprintf("the %q box at byte %d", h.typ, h.start) }

func readBoxHeader(in *input) (boxHeader, error) {
	const part = "a box's header"
	h := boxHeader{start: in.offset, size: -1}
	b, err := in.read(boxHeaderLen, part)
	if err != nil {
		return h, err
	}
	h.typ = string(b[4:])
	size := uint64(binary.BigEndian.Uint32(b))
	switch size {
	case sizeToEnd:
		return h, nil
	case sizeLarge:
		if b, err = in.read(largeBoxHeaderLen-boxHeaderLen, part); err != nil {
			return h, err
		}
		size = binary.BigEndian.Uint64(b)
	}
	header := in.offset - h.start
	if size < uint64(header) || size > math.MaxInt64 {
		return h, defectf(in.mend, "malformed MP4: %v declares %d bytes", h, size)
	}
	h.size = int64(size) - header
	return h, nil
}

func (h boxHeader) readBody(in *input, limit int64) ([]byte, error) {
	switch {
	case h.size < 0:
		if body, err := in.readRest(limit); err != nil || in.atEnd() {
			return body, err
		}
	case h.size <= limit:
		return in.read(h.size, h.String())
	}
	return nil, defectf(fragmentMP4, "%v is over the limit of %d MiB", h, limit>>20)
}

func (h boxHeader) skipBody(in *input) error {
	if h.size >= 0 {
		return in.skip(h.size, h.String())
	}
	if in.file != nil {
		return in.jump(in.size)
	}
	var err error
	for err == nil && !in.atEnd() {
		err = in.skip(int64(max(in.r.Buffered(), 1)), h.String())
	}
	return err
}
