package congestion

import "time"

// pacerSlack is how late a sender may wake and still make up for it.
const pacerSlack = time.Millisecond

// A Pacer is a token bucket that releases a quantum at a time: larger quanta
// make better batches, smaller ones shorter queues. The zero value releases
// nothing until [Pacer.Set].
// https://www.rfc-editor.org/rfc/rfc9002#section-7.7
type Pacer struct {
	rate           Rate
	quantum, depth int
	tokens         float64 // at the time of filled; negative after an overdraft
	filled         time.Time
}

// Set changes the rate, which must be positive, and the quantum. After a pause
// the pacer releases burst bytes at once, or a quantum and a millisecond's
// worth if that is more.
func (p *Pacer) Set(now time.Time, rate Rate, quantum, burst int) {
	fresh := p.rate == 0
	p.fill(now)
	p.rate, p.quantum = rate, quantum
	p.depth = max(burst, quantum+rate.Bytes(pacerSlack))
	if fresh {
		p.tokens = float64(p.depth)
	}
}

// Allowance returns the bytes that may leave now: zero, or at least a quantum.
func (p *Pacer) Allowance(now time.Time) int {
	p.fill(now)
	if n := int(p.tokens); n >= p.quantum {
		return n
	}
	return 0
}

// Spend accounts for bytes sent.
func (p *Pacer) Spend(bytes int) { p.tokens -= float64(bytes) }

// Next returns when the allowance is next positive.
func (p *Pacer) Next() time.Time {
	missing := float64(p.quantum) - p.tokens
	if missing <= 0 || p.rate == 0 {
		return p.filled
	}
	// The extra byte and nanosecond outweigh rounding.
	return p.filled.Add(p.rate.Time(int(missing)+2) + 1)
}

func (p *Pacer) fill(now time.Time) {
	if elapsed := now.Sub(p.filled); elapsed > 0 {
		p.tokens = min(p.tokens+float64(p.rate)*elapsed.Seconds(), float64(p.depth))
		p.filled = now
	}
}
