// Headline draws the README's plot, as SVG on standard output: each config of
// starlink-wifi by what it costs and how late its frames are.
package main

import (
	"context"
	"fmt"
	"image/color"
	"io"
	"log"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/plait-quic/plait/bench/lab"
)

// A mark is a config to show. BLEST is not, since it falls on MinRTT.
type mark struct {
	config, label string
	color         color.Color
	align         draw.XAlignment
}

var (
	baseline = color.Gray{Y: 0x66}
	steered  = color.RGBA{R: 0x00, G: 0x72, B: 0xb2, A: 0xff}

	marks = []mark{
		{"leocc-starlink", "Starlink alone", baseline, draw.XLeft},
		{"copa-wifi", "WiFi alone", baseline, draw.XRight},
		{"roundrobin", "Round robin", baseline, draw.XLeft},
		{"redundant", "Redundant", baseline, draw.XRight},
		{"minrtt", "MinRTT", baseline, draw.XRight},
		{"ecf", "ECF", baseline, draw.XLeft},
		{"momq", "The MoMQ paper's rules", steered, draw.XLeft},
		{"plait", "Plait's rules", steered, draw.XLeft},
	}
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(w io.Writer) error {
	scenario, err := lab.Builtin("starlink-wifi")
	if err != nil {
		return err
	}
	p := newPlot()
	for _, m := range marks {
		report, err := lab.Run(context.Background(), scenario, lab.Options{Configs: []string{m.config}, Runs: 10, Seed: 1})
		if err != nil {
			return err
		}
		result := &report.Results[0]
		if err := m.draw(p, plotter.XY{X: 100 * result.MeteredShare, Y: result.Flows[0].Latency.P999}); err != nil {
			return fmt.Errorf("%s: %w", m.config, err)
		}
	}
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = -2, 102, 0, 1.1*p.Y.Max
	const margin = 8
	svg := vgsvg.New(18*vg.Centimeter, 9*vg.Centimeter)
	page := draw.New(svg)
	page.SetColor(color.White) // for readers whose own page is dark
	page.Fill(page.Path())
	p.Draw(draw.Crop(page, margin, -margin, margin, -margin))
	_, err = svg.WriteTo(w)
	return err
}

func newPlot() *plot.Plot {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	plotter.DefaultFont = plot.DefaultFont
	p := plot.New()
	p.Title.Text = "Video over Starlink and metered WiFi (simulated)"
	p.X.Label.Text = "Bytes on the metered link, %"
	p.Y.Label.Text = "Frame latency at P99.9, ms"
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{Y: 0xe0}
	p.Add(grid)
	return p
}

func (m mark) draw(p *plot.Plot, at plotter.XY) error {
	dot, err := plotter.NewScatter(plotter.XYs{at})
	if err != nil {
		return err
	}
	dot.GlyphStyle = draw.GlyphStyle{Color: m.color, Radius: 4, Shape: draw.CircleGlyph{}}
	label, err := plotter.NewLabels(plotter.XYLabels{XYs: plotter.XYs{at}, Labels: []string{m.label}})
	if err != nil {
		return err
	}
	if label.Offset.X = 7; m.align == draw.XRight {
		label.Offset.X = -7
	}
	style := &label.TextStyle[0]
	style.Color, style.XAlign, style.YAlign = m.color, m.align, draw.YCenter
	p.Add(dot, label)
	return nil
}
