package wire

import (
	"reflect"
	"testing"
)

// pick returns the draft that a fuzzer's byte stands for.
func pick(n uint8) Draft { return Drafts[int(n)%len(Drafts)] }

// What one draft parses it frames again without loss.
func FuzzMessage(f *testing.F) {
	for n, d := range Drafts {
		for _, c := range messages[d] {
			f.Add(uint8(n), unhex(c.encoded), c.control)
		}
	}
	f.Fuzz(func(t *testing.T, n uint8, b []byte, control bool) {
		d := pick(n)
		m, _, err := parse(d, b, control)
		if err != nil {
			return
		}
		again, err := d.AppendMessage(nil, m)
		if err != nil {
			t.Fatal(err)
		}
		got, _, err := parse(d, again, control)
		if d == Draft16 && err == nil { // it sends neither a timeout of zero nor a status's properties
			m = got
			again, _ = d.AppendMessage(nil, m)
			got, _, err = parse(d, again, control)
		}
		if err != nil || !reflect.DeepEqual(got, m) {
			t.Fatalf("%+v comes back as %+v (%v)", m, got, err)
		}
	})
}

func FuzzStream(f *testing.F) {
	for n, d := range Drafts {
		for _, c := range streams[d] {
			f.Add(uint8(n), unhex(c.encoded), c.descending)
		}
	}
	f.Fuzz(func(t *testing.T, n uint8, b []byte, descending bool) {
		d := pick(n)
		header, objects, _ := readStream(d, b, descending)
		if len(objects) == 0 || header.Kind != FetchStream && header.Kind != SubgroupStream {
			return
		}
		for i := range objects {
			if o := &objects[i]; !sendable(d, o) {
				return
			}
		}
		header.Subgroup = objects[0].Subgroup
		if _, got, err := readStream(d, writeStream(d, header, objects), descending); err != nil || !reflect.DeepEqual(got, objects) {
			t.Fatalf("%+v comes back as %+v (%v)", objects, got, err)
		}
	})
}

// sendable is what a session makes sure of before it sends an object.
func sendable(d Draft, o *Object) bool {
	return max(o.Group, o.Subgroup, o.ID) <= d.MaxInt() && CheckObjectProperties(o.Properties, Location{o.Group, o.ID}) == nil
}

func FuzzDatagram(f *testing.F) {
	for encoded := range datagrams {
		for n := range Drafts {
			f.Add(uint8(n), unhex(encoded))
		}
	}
	f.Fuzz(func(t *testing.T, n uint8, b []byte) {
		var o, got Object
		d := pick(n)
		alias, err := d.ParseDatagram(b, &o)
		if err != nil || !sendable(d, &o) {
			return
		}
		again := append(d.AppendDatagram(nil, alias, &o), b[len(b)-int(o.Size):]...)
		if a, err := d.ParseDatagram(again, &got); err != nil || a != alias || !reflect.DeepEqual(got, o) {
			t.Fatalf("%+v comes back as %+v (%v)", o, got, err)
		}
	})
}

// Properties that a relay takes from one peer never cost another its session or
// its track, whatever their drafts.
func FuzzTranscode(f *testing.F) {
	f.Add(unhex("0200 0903 0e7f00 b7f602 6b76"))
	f.Add(unhex("02 ffffffffffffffffff 0201"))
	f.Fuzz(func(t *testing.T, properties []byte) {
		for _, d := range Drafts {
			if b, err := d.AppendMessage(nil, &Publish{RequestHead: RequestHead{Namespace: ab}, Properties: properties}); err == nil {
				if _, _, err := parse(d, b, d.SharesStream()); err != nil {
					t.Fatalf("%s: as a track's: %v", d.ALPN(), err)
				}
			}
			if o := (Object{Properties: properties}); sendable(d, &o) && len(properties) <= MaxPropertiesSize {
				if _, err := d.ParseDatagram(d.AppendDatagram(nil, 0, &o), &o); err != nil || !sendable(d, &o) {
					t.Fatalf("%s: as an object's they arrive as %x (%v)", d.ALPN(), o.Properties, err)
				}
			}
		}
	})
}
