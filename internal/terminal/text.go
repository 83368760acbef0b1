package terminal

import (
	"math"
	"strings"
	"unicode"
)

// A Color is a parameter of the terminal's Select Graphic Rendition.
type Color string

// The colours and weights.
const (
	Bold   Color = "1"
	Faint  Color = "2"
	Red    Color = "31"
	Green  Color = "32"
	Yellow Color = "33"
	Cyan   Color = "36"
)

// A Palette says whether colours are wanted.
type Palette bool

// Paint returns text in a colour.
func (p Palette) Paint(color Color, text string) string {
	if !p || text == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

// Graph draws the last of count cells, and pads them to the width.
func (p Palette) Graph(count, width int, cell func(i int) string) string {
	var b strings.Builder
	for i := max(count-width, 0); i < count; i++ {
		b.WriteString(cell(i))
	}
	return b.String() + p.Paint(Faint, strings.Repeat("·", max(width-count, 0)))
}

// Bar returns a column of that share of the full height. Next to nothing, such
// as acknowledgments alone, is blank.
func Bar(share float64) string {
	bars := []rune(" ▁▂▃▄▅▆▇█")
	return string(bars[min(max(int(math.Ceil(share*8-0.1)), 0), 8)])
}

// Fit returns at most width characters of anybody's text, none of which can steer a terminal.
func Fit(text string, width int) string {
	runes := []rune(text)
	runes = runes[:min(len(runes), max(width, 0))]
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = unicode.ReplacementChar
		}
	}
	return string(runes)
}
