package chart

import (
	"bytes"
	"fmt"
	"html/template"
	"image/color"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// columns is the resolution of a series in time, which keeps a page small.
const columns = 500

// A Point is one value of a series.
type Point = plotter.XY

// A Series is one line. Its Color comes from [Color].
type Series struct {
	Name   string
	Color  RGB
	Points []Point
}

// A Band is a stretch of time that is shaded.
type Band struct {
	From, To float64
	Color    RGB
}

// An RGB is a colour. It prints as CSS has it.
type RGB uint32

func (c RGB) String() string { return fmt.Sprintf("#%06x", uint32(c)) }

func (c RGB) withAlpha(alpha uint8) color.Color {
	return color.NRGBA{R: uint8(c >> 16), G: uint8(c >> 8), B: uint8(c), A: alpha}
}

// Color returns the colour of the i-th series. The first seven are Okabe and
// Ito's, which colour-blind readers can tell apart.
func Color(i int) RGB {
	palette := [...]RGB{0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0x882255, 0x999933, 0x888888}
	return palette[i%len(palette)]
}

// OverTime draws series from time zero to end, over the bands.
func OverTime(end float64, series []Series, bands []Band) (template.HTML, error) {
	p := newPlot()
	p.Add(shading(bands))
	for _, s := range series {
		if err := addLine(p, s.Color, 0.8, extremes(s.Points, end/columns)); err != nil {
			return "", err
		}
	}
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, end, 0, max(1.05*p.Y.Max, 1e-3)
	return render(p, 420, 130)
}

// Tails draws, for series whose X are sorted samples, the share of samples that
// exceeds each value. The scale gives each nine of a percentile the same room.
func Tails(series []Series) (template.HTML, error) {
	p := newPlot()
	nines := 1.0
	for _, s := range series {
		n := float64(len(s.Points))
		var points []Point
		for i, sample := range s.Points {
			y := math.Log10(n / (n - float64(i)))
			if i == 0 || i == len(s.Points)-1 || y-points[len(points)-1].Y > 0.01 {
				points = append(points, Point{X: sample.X, Y: y})
			}
			nines = max(nines, y)
		}
		if err := addLine(p, s.Color, 1.5, points); err != nil {
			return "", err
		}
	}
	ticks := plot.ConstantTicks{{Value: math.Log10(2), Label: "P50"}}
	for k := 1; float64(k) <= nines; k++ {
		ticks = append(ticks, plot.Tick{Value: float64(k), Label: "P" + strconv.FormatFloat(100-100*math.Pow10(-k), 'f', max(k-2, 0), 64)})
	}
	p.Y.Tick.Marker = ticks
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, max(p.X.Max, 1e-3), 0, nines
	return render(p, 860, 260)
}

func newPlot() *plot.Plot {
	p := plot.New()
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Tick.Label.Font.Variant, axis.Tick.Label.Font.Size = "Sans", 9
		axis.Tick.Marker, axis.Tick.Length, axis.Padding = plot.TickerFunc(roundTicks), 3, 0
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 0xdd}, color.Gray{Y: 0xdd}
	p.Add(grid)
	return p
}

// roundTicks marks the multiples of 1, 2 or 5 times a power of ten.
func roundTicks(low, high float64) (ticks []plot.Tick) {
	least := (high - low) / 7
	power := math.Pow10(int(math.Floor(math.Log10(least))))
	factors := []float64{1, 2, 5, 10}
	step := power * factors[max(slices.IndexFunc(factors, func(f float64) bool { return f*power >= least }), 0)]
	for i := math.Ceil(low / step); i*step <= high; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: strconv.FormatFloat(i*step, 'f', -1, 32)})
	}
	return ticks
}

func addLine(p *plot.Plot, c RGB, width vg.Length, points []Point) error {
	if len(points) == 0 {
		return nil
	}
	line, err := plotter.NewLine(plotter.XYs(points))
	if err == nil {
		line.Color, line.Width = c.withAlpha(0xff), width
		p.Add(line)
	}
	return err
}

// extremes keeps the lowest and the highest point of each column, so that no
// spike is lost.
func extremes(points []Point, width float64) (kept []Point) {
	for len(points) > 0 {
		n, low, high := 0, 0, 0
		for ; n < len(points) && points[n].X <= points[0].X+width; n++ {
			if points[n].Y < points[low].Y {
				low = n
			}
			if points[n].Y > points[high].Y {
				high = n
			}
		}
		if kept = append(kept, points[min(low, high)]); low != high {
			kept = append(kept, points[max(low, high)])
		}
		points = points[n:]
	}
	return kept
}

type shading []Band

// Plot draws each band wide enough to be seen.
func (bands shading) Plot(c draw.Canvas, p *plot.Plot) {
	x, _ := p.Transforms(&c)
	for _, b := range bands {
		left := x(max(b.From, p.X.Min))
		right := max(x(min(b.To, p.X.Max)), left+2)
		c.FillPolygon(b.Color.withAlpha(0x48), []vg.Point{{X: left, Y: c.Min.Y}, {X: right, Y: c.Min.Y}, {X: right, Y: c.Max.Y}, {X: left, Y: c.Max.Y}})
	}
}

func render(p *plot.Plot, width, height vg.Length) (template.HTML, error) {
	canvas := vgsvg.New(width, height)
	p.Draw(draw.Crop(draw.New(canvas), 0, -4, 0, -4))
	var b bytes.Buffer
	if _, err := canvas.WriteTo(&b); err != nil {
		return "", err
	}
	_, svg, _ := bytes.Cut(b.Bytes(), []byte("<svg")) // a page takes no XML prologue
	return template.HTML("<svg" + string(svg)), nil
}
