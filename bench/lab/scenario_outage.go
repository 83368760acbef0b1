package lab

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-quic/plait/internal/textfile"
	"github.com/plait-quic/plait/transport/netsim"
)

// minOutageGap keeps a run from spending its time on outages.
const minOutageGap = 10 * time.Millisecond

type outageTable struct {
	textfile.Table
	Every       textfile.Duration `toml:"every"`
	Offset      textfile.Duration `toml:"offset"`
	StartJitter textfile.Duration `toml:"start_jitter"`
	MeanGap     textfile.Duration `toml:"mean_gap"`
	Length      lengths           `toml:"length"`
	Mode        string            `toml:"mode"`
}

// lengths is a table of quantiles, or one duration for all of them.
type lengths map[string]textfile.Duration

func (l *lengths) UnmarshalText(text []byte) error {
	var d textfile.Duration
	err := d.UnmarshalText(text)
	*l = lengths{"p0": d, "p100": d}
	return err
}

func (t *outageTable) read() (netsim.Outage, error) {
	o := netsim.Outage{Every: t.Every.Std(), Offset: t.Offset.Std(), StartJitter: t.StartJitter.Std(), MeanGap: t.MeanGap.Std()}
	err := cmp.Or(
		exactlyOne(t.Table, "every", "mean_gap"),
		notBoth(t.Table, "mean_gap", "offset"),
		notBoth(t.Table, "mean_gap", "start_jitter"),
	)
	if err != nil {
		return o, err
	}
	mode, err := textfile.Choose("mode", cmp.Or(t.Mode, "drop"), "drop", "hold")
	if err != nil {
		return o, t.Errorf("mode", "%w", err)
	}
	o.Hold = mode == 1
	if o.Length, err = t.readLength(); err != nil {
		return o, err
	}
	gapKey, gap := "mean_gap", o.MeanGap
	if t.Has("every") {
		gapKey, gap = "every", o.Every
	}
	switch longest := o.Length[len(o.Length)-1].Value; {
	case gap < minOutageGap || gap > maxDuration:
		return o, t.Errorf(gapKey, "must be between %v and 10h", minOutageGap)
	case o.Offset > maxDuration:
		return o, t.Errorf("offset", "must be at most 10h")
	case longest <= 0 || longest > maxDuration:
		return o, t.Errorf("length", "must be above zero and at most 10h")
	case o.Every > 0 && longest >= o.Every:
		return o, t.Errorf("length", "%v runs into the next outage, which comes every %v", longest, o.Every)
	case o.StartJitter > o.Every/2:
		return o, t.Errorf("start_jitter", "must be at most half of every, %v", o.Every)
	}
	return o, nil
}

func (t *outageTable) readLength() (netsim.Distribution, error) {
	var d netsim.Distribution
	for _, key := range slices.Sorted(maps.Keys(t.Length)) {
		number, ok := strings.CutPrefix(strings.ToLower(key), "p")
		percent, err := strconv.ParseFloat(number, 64)
		if inRange := percent >= 0 && percent <= 100; !ok || err != nil || !inRange {
			return nil, t.Errorf("length."+key, "is not a quantile between p0 and p100")
		}
		d = append(d, netsim.Quantile{P: percent / 100, Value: t.Length[key].Std()})
	}
	slices.SortStableFunc(d, func(a, b netsim.Quantile) int { return cmp.Compare(a.P, b.P) })
	if len(d) == 0 || d[0].P != 0 || d[len(d)-1].P != 1 {
		return nil, t.Errorf("length", `must be a duration, or quantiles that include p0 and p100, as in { p0 = "20ms", p100 = "90ms" }`)
	}
	for i, q := range d[1:] {
		switch below := d[i]; {
		case q.P == below.P:
			return nil, t.Errorf("length", "has p%.6g twice", 100*q.P)
		case q.Value < below.Value:
			return nil, t.Errorf("length", "p%.6g is shorter than p%.6g", 100*q.P, 100*below.P)
		}
	}
	return d, nil
}
