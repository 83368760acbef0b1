package congestion

import "time"

// Delivery measures the rate at which a path delivers, as the BBR draft's
// "Delivery Rate Samples" defines it. The zero value is ready.
type Delivery struct {
	delivered, lost int64
	// appLimitedUntil is the value of delivered past which samples show the
	// network again, or zero.
	appLimitedUntil int64

	// Times are offsets from epoch, which keeps a Stamp small and pointer-free.
	epoch                    time.Time
	deliveredAt, firstSentAt time.Duration

	newest   Stamp // of the packets in the ACK frame being read
	anyAcked bool
}

// A Stamp is the state of a path when a packet left.
type Stamp struct {
	// Delivered and Lost are the path's totals at that time.
	Delivered, Lost int64
	// InFlight includes the packet.
	InFlight   int
	AppLimited bool

	sentAt, deliveredAt, firstSentAt time.Duration
}

// A Sample is the delivery rate over the flight of the newest packet that an
// ACK frame acknowledged.
type Sample struct {
	// Rate is zero if Interval is too short to trust.
	Rate     Rate
	Interval time.Duration
	// Delivered and Lost count the bytes since that packet left.
	Delivered, Lost int
	// Stamp is that packet's. If it is AppLimited, Rate is only a lower bound.
	Stamp Stamp
}

// Delivered returns the bytes acknowledged so far.
func (d *Delivery) Delivered() int64 { return d.delivered }

// Lost returns the bytes declared lost so far.
func (d *Delivery) Lost() int64 { return d.lost }

// AppLimited reports whether packets sent now are stamped application-limited.
func (d *Delivery) AppLimited() bool { return d.appLimitedUntil != 0 }

// MarkAppLimited notes that the sender is leaving capacity unused, which taints
// samples until what is in flight has been delivered.
func (d *Delivery) MarkAppLimited(inFlight int) {
	d.appLimitedUntil = max(d.delivered+int64(inFlight), 1)
}

// OnSent stamps a packet of size bytes that joins inFlight others.
func (d *Delivery) OnSent(now time.Time, size, inFlight int) Stamp {
	if d.epoch.IsZero() {
		d.epoch = now
	}
	at := now.Sub(d.epoch)
	if inFlight == 0 {
		d.firstSentAt, d.deliveredAt = at, at
	}
	return Stamp{
		Delivered:   d.delivered,
		Lost:        d.lost,
		InFlight:    inFlight + size,
		AppLimited:  d.AppLimited(),
		sentAt:      at,
		deliveredAt: d.deliveredAt,
		firstSentAt: d.firstSentAt,
	}
}

// OnLost counts a lost packet.
func (d *Delivery) OnLost(size int) { d.lost += int64(size) }

// OnAcked counts an acknowledged packet toward the next [Delivery.TakeSample].
func (d *Delivery) OnAcked(stamp *Stamp, size int) {
	d.delivered += int64(size)
	if !d.anyAcked || stamp.sentAt > d.newest.sentAt ||
		stamp.sentAt == d.newest.sentAt && stamp.InFlight > d.newest.InFlight {
		d.newest, d.anyAcked = *stamp, true
	}
}

// TakeSample ends an ACK frame. It returns the zero Sample if the frame
// acknowledged nothing.
func (d *Delivery) TakeSample(now time.Time, minRTT time.Duration) Sample {
	if !d.anyAcked {
		return Sample{}
	}
	d.anyAcked = false
	d.deliveredAt, d.firstSentAt = now.Sub(d.epoch), d.newest.sentAt
	if d.delivered > d.appLimitedUntil {
		d.appLimitedUntil = 0
	}
	s := Sample{
		// The longer of the two intervals keeps compressed ACKs from inflating the rate.
		Interval:  max(d.newest.sentAt-d.newest.firstSentAt, d.deliveredAt-d.newest.deliveredAt),
		Delivered: int(d.delivered - d.newest.Delivered),
		Lost:      int(d.lost - d.newest.Lost),
		Stamp:     d.newest,
	}
	if s.Interval >= minRTT {
		s.Rate = RateOf(s.Delivered, s.Interval)
	}
	return s
}
