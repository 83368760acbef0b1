package stage

import (
	"slices"
	"testing"
	"time"
)

func TestGroupIsThePapersTable4(t *testing.T) {
	sizes := map[int]int{}
	var lastOfLayer []int
	for f := svcFrame(framesPerGroup); f < 2*framesPerGroup; f++ {
		sizes[f.size()]++
		if f.endsLayer() {
			lastOfLayer = append(lastOfLayer, f.id())
		}
		if f.isKey() {
			continue
		}
		if ref := f.reference(); ref < framesPerGroup || ref >= f || ref.layer() >= max(f.layer(), 1) {
			t.Errorf("frame %d of layer %d refers to frame %d of layer %d", f, f.layer(), ref, ref.layer())
		}
	}
	if sizes[230_000] != 1 || sizes[15_000] != 12 || sizes[10_000] != 12 || sizes[8_000] != 25 {
		t.Errorf("frames by size: %v", sizes)
	}
	if !slices.Equal(lastOfLayer, []int{46, 48, 49}) {
		t.Errorf("the layers end at %v", lastOfLayer)
	}
}

func TestAFrameWaitsOnlyForWhatItRefersTo(t *testing.T) {
	log := newFlowLog(Flow{}, &timeline{})
	for f := range svcFrame(7) {
		log.add(0, f.isKey())
	}
	for at, f := range []svcFrame{3, 4, 1, 0, 5, 2} {
		decode(log, f, time.Duration(at))
	}
	var usable []time.Duration
	for _, item := range log.result().Items {
		usable = append(usable, item.Usable)
	}
	if want := []time.Duration{3, 3, 5, 5, 3, 4, Never}; !slices.Equal(usable, want) {
		t.Errorf("usable at %v, want %v", usable, want)
	}
}
