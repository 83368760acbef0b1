package textfile

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Quantities are never negative. Each is an [encoding.TextUnmarshaler] for
// files and a flag value for the command line.
type (
	// A Duration is written "40ms", "1.5 s" or "1m30s".
	Duration time.Duration
	// A Rate is in bits per second, written "80Mbit", "80 Mbit/s" or "80Mbps".
	Rate float64
	// A Size is in bytes, written "1100", "1100B", "8KiB" or "10 MB".
	Size int64
	// A Percent is a share from 0 to 1, written "0.2%".
	Percent float64
)

// A dimension is a kind of quantity.
type dimension struct {
	name, example string
	units         map[string]float64 // in lower case
}

var (
	durations = dimension{"duration", `"40ms" (units: ns, us, ms, s, m, h)`, map[string]float64{
		"ns": 1, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9, "sec": 1e9, "m": 60e9, "min": 60e9, "h": 3600e9,
	}}
	rates = dimension{"rate", `"80Mbit" (units: bit, kbit, Mbit, Gbit)`, map[string]float64{
		"bit": 1, "kbit": 1e3, "mbit": 1e6, "gbit": 1e9,
		"bit/s": 1, "kbit/s": 1e3, "mbit/s": 1e6, "gbit/s": 1e9,
		"bps": 1, "kbps": 1e3, "mbps": 1e6, "gbps": 1e9,
	}}
	sizes = dimension{"size", `"8KiB" (units: B, kB, MB, GB, TB, KiB, MiB, GiB, TiB)`, map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}}
	percents = dimension{"percentage", `"0.2%"`, map[string]float64{"%": 1}}
)

// term matches a number and its unit at the start of lower-case text.
var term = regexp.MustCompile(`^\+?((?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[+-]?\d+)?)[\s\p{Zs}]*([\pL/%]*)[\s\p{Zs}]*`)

// parse returns a quantity in the dimension's base unit. Only a duration may
// be a sum of terms, and only zero may go without a unit.
func (d *dimension) parse(text string) (float64, error) {
	sum := 0.0
	for rest := strings.ToLower(strings.TrimSpace(text)); ; {
		match := term.FindStringSubmatch(rest)
		if match == nil {
			return 0, d.refuse(text)
		}
		rest = rest[len(match[0]):]
		number, err := strconv.ParseFloat(strings.ReplaceAll(match[1], "_", ""), 64)
		unit, known := d.units[match[2]]
		if bareZero := number == 0 && match[2] == "" && rest == ""; !known && !bareZero || rest != "" && d != &durations {
			return 0, d.refuse(text)
		}
		if sum += number * unit; err != nil || sum >= math.MaxInt64 {
			return 0, fmt.Errorf("%.64q is too large", text)
		}
		if rest == "" {
			return sum, nil
		}
	}
}

func (d *dimension) refuse(text string) error {
	switch {
	case strings.HasPrefix(strings.TrimSpace(text), "-"):
		return fmt.Errorf("%.64q is negative", text)
	case strings.Contains(text, ","):
		return fmt.Errorf("%.64q has a comma: write decimals with a point, and thousands without a separator", text)
	}
	return fmt.Errorf("%.64q is not a %s such as %s", text, d.name, d.example)
}

// Set parses text.
func (d *Duration) Set(text string) error {
	n, err := durations.parse(text)
	*d = Duration(math.Round(n))
	return err
}

// Set parses text.
func (r *Rate) Set(text string) error {
	if strings.Contains(text, "Bps") {
		return fmt.Errorf("%.64q may mean bytes: write the rate in bits, as in \"80Mbit\"", text)
	}
	n, err := rates.parse(text)
	*r = Rate(n)
	return err
}

// Set parses text.
func (s *Size) Set(text string) error {
	n, err := sizes.parse(text)
	if err == nil && n != math.Trunc(n) && !strings.ContainsAny(text, "kKmMgGtT") {
		return fmt.Errorf("%.64q is not a whole number of bytes", text)
	}
	*s = Size(math.Round(n))
	return err
}

// Set parses text.
func (p *Percent) Set(text string) error {
	n, err := percents.parse(text)
	if n > 100 {
		return fmt.Errorf("%.64q is more than 100%%", text)
	}
	*p = Percent(n / 100)
	return err
}

// UnmarshalText parses text.
func (d *Duration) UnmarshalText(text []byte) error { return d.Set(string(text)) }

// UnmarshalText parses text.
func (r *Rate) UnmarshalText(text []byte) error { return r.Set(string(text)) }

// UnmarshalText parses text.
func (s *Size) UnmarshalText(text []byte) error { return s.Set(string(text)) }

// UnmarshalText parses text.
func (p *Percent) UnmarshalText(text []byte) error { return p.Set(string(text)) }

// Type names the quantity in a flag's help.
func (Duration) Type() string { return "duration" }

// Type names the quantity in a flag's help.
func (Rate) Type() string { return "rate" }

// Type names the quantity in a flag's help.
func (Size) Type() string { return "size" }

// Type names the quantity in a flag's help.
func (Percent) Type() string { return "percent" }

// Std returns the duration as the standard library has it.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// BytesPerSecond returns the rate as the transport counts it.
func (r Rate) BytesPerSecond() float64 { return float64(r) / 8 }

func (d Duration) String() string { return d.Std().String() }

func (r Rate) String() string { return strconv.FormatFloat(float64(r)/1e6, 'f', -1, 64) + "Mbit" }

func (p Percent) String() string { return strconv.FormatFloat(float64(p)*100, 'g', 12, 64) + "%" }

func (s Size) String() string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for s != 0 && s%1024 == 0 && len(units) > 1 {
		s, units = s/1024, units[1:]
	}
	return strconv.FormatInt(int64(s), 10) + units[0]
}
