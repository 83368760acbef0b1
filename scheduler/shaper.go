package scheduler

// The thresholds of a class's credit, in bytes, and what it earns for each byte
// of a lower class. Busy classes thus alternate 32 KiB with 8 KiB.
const (
	lowerThreshold = 0
	upperThreshold = 32 << 10
	creditPerByte  = 4
)

// A Shaper keeps a busy class from starving those below it on one path. It is the
// two-threshold credit shaper of "Single-Connection Mixed-Criticality Transport
// with CATS", with bytes for its clock, so that it needs no rate.
//
// A class spends credit on what it sends while a lower one waits, and earns credit
// from what lower ones send. At the lower threshold it is held, and goes only if
// they cannot, until it is back at the upper one. A class that takes less than four
// fifths of the path, in bursts below 32 KiB, is never held, and nor is [Control].
//
// The zero value has every class at the upper threshold.
type Shaper struct {
	accounts [Bulk + 1]account
}

type account struct {
	spent int32 // the distance from the upper threshold
	held  bool
}

// Held reports whether class c must let lower classes go first.
func (s *Shaper) Held(c Class) bool { return s.accounts[c.Effective()].held }

// Turn returns how many bytes class c may send before the order can change.
func (s *Shaper) Turn(c Class) int {
	c = c.Effective()
	turn := upperThreshold - lowerThreshold
	if own := s.accounts[c]; !own.held {
		turn -= int(own.spent)
	}
	for _, higher := range s.accounts[:c] {
		if higher.held {
			turn = min(turn, (int(higher.spent)+creditPerByte-1)/creditPerByte)
		}
	}
	return turn
}

// Sent accounts for bytes of class c. Unless they were contested, by a lower class
// that waits, they cost nothing and the class starts afresh.
func (s *Shaper) Sent(c Class, bytes int, contested bool) {
	if c = c.Effective(); c == Control {
		return
	}
	for higher := Critical; higher < c; higher++ {
		s.accounts[higher].spend(-bytes * creditPerByte)
	}
	if contested {
		s.accounts[c].spend(bytes)
	} else {
		s.accounts[c] = account{}
	}
}

func (a *account) spend(bytes int) {
	const band = upperThreshold - lowerThreshold
	a.spent = int32(min(max(int(a.spent)+bytes, 0), band))
	a.held = a.spent == band || a.held && a.spent > 0
}
