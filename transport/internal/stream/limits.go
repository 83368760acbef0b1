package stream

// opening counts the streams of one direction that this end opens.
// https://www.rfc-editor.org/rfc/rfc9000#section-4.6
type opening struct {
	opened, limit uint64
	blocked       bool // the application has been refused at this limit
}

// accepting counts the streams of one direction that the peer opens.
type accepting struct {
	opened, closed uint64
	concurrent     uint64
	limit          uint64 // as last announced
}

// due reports whether to announce a higher limit: in batches while the peer
// has plenty, and at once when it runs low.
func (a *accepting) due() bool {
	gain := a.closed + a.concurrent - a.limit
	return gain > 0 && (gain >= a.concurrent/4 || gain >= a.limit-a.opened)
}
