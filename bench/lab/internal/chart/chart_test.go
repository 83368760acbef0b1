package chart

import (
	"slices"
	"strings"
	"testing"
)

func TestThinningKeepsSpikes(t *testing.T) {
	points := make([]Point, 10_000)
	for i := range points {
		points[i] = Point{X: float64(i), Y: 5}
	}
	points[1234].Y, points[1235].Y = 99, 1
	kept := extremes(points, 100)
	if len(kept) > 200 || !slices.Contains(kept, points[1234]) || !slices.Contains(kept, points[1235]) {
		t.Errorf("kept %v", kept)
	}
}

func TestDrawsWithLittleOrNoData(t *testing.T) {
	for _, series := range [][]Series{nil, {{}}, {{Points: []Point{{}}}}} {
		tails, tailsErr := Tails(series)
		course, courseErr := OverTime(1, series, []Band{{From: -1, To: 2}})
		if tailsErr != nil || courseErr != nil || !strings.HasPrefix(string(tails), "<svg") || !strings.HasPrefix(string(course), "<svg") {
			t.Errorf("%v: %v, %v", series, tailsErr, courseErr)
		}
	}
}
