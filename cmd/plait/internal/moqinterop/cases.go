package moqinterop

import (
	"errors"
	"time"

	"github.com/plait-quic/plait/moqt"
)

var (
	testTrack    = moqt.FullName{Namespace: moqt.Namespace{"moq-test", "interop"}, Name: "test-track"}
	missingTrack = moqt.FullName{Namespace: moqt.Namespace{"nonexistent", "namespace"}, Name: "test-track"}
)

const (
	stepTimeout = 2 * time.Second
	// settleTime lets a withdrawal reach the relay, and an objection come back.
	settleTime = 200 * time.Millisecond
)

type testCase struct {
	name    string
	timeout time.Duration
	run     func(*attempt)
}

// https://github.com/englishm/moq-interop-runner/blob/main/docs/tests/TEST-CASES.md
var cases = []testCase{
	{"setup-only", stepTimeout, setupOnly},
	{"announce-only", stepTimeout, announceOnly},
	{"publish-namespace-done", stepTimeout, publishNamespaceDone},
	{"subscribe-error", stepTimeout, subscribeError},
	{"announce-subscribe", 3 * time.Second, announceSubscribe},
	{"subscribe-before-announce", 3500 * time.Millisecond, subscribeBeforeAnnounce},
}

// Cases returns the names of the test cases, in the runner's order.
func Cases() (names []string) {
	for _, c := range cases {
		names = append(names, c.name)
	}
	return names
}

func setupOnly(a *attempt) {
	a.connect(onlyRole, func(*moqt.Session) { a.pass() })
}

func announceOnly(a *attempt) {
	a.connect(onlyRole, func(s *moqt.Session) {
		a.allow(stepTimeout)
		a.announce(s, func(*moqt.Announcement) { a.pass() })
	})
}

func publishNamespaceDone(a *attempt) {
	a.connect(onlyRole, func(s *moqt.Session) {
		a.allow(stepTimeout)
		a.announce(s, func(announcement *moqt.Announcement) {
			announcement.Cancel()
			a.expect("a clean end")
			a.allow(stepTimeout)
			a.after(settleTime, a.pass)
		})
	})
}

func subscribeError(a *attempt) {
	a.connect(onlyRole, func(s *moqt.Session) {
		a.expect("REQUEST_ERROR")
		a.subscribe(s, missingTrack, func(refusal error) {
			if refusal == nil {
				a.fail(errors.New("SUBSCRIBE_OK"))
			} else {
				a.pass()
			}
		})
	})
}

func announceSubscribe(a *attempt) {
	a.connect(publisherRole, func(publisher *moqt.Session) {
		a.announce(publisher, func(*moqt.Announcement) {
			a.connect(subscriberRole, func(subscriber *moqt.Session) {
				a.expect("SUBSCRIBE_OK")
				a.subscribe(subscriber, testTrack, a.end)
			})
		})
	})
}

// subscribeBeforeAnnounce takes either answer, since a relay need not hold a
// subscription until its publisher comes.
func subscribeBeforeAnnounce(a *attempt) {
	var answered, announced bool
	review := func() {
		if announced && answered {
			a.pass()
		} else if announced {
			a.expect("SUBSCRIBE_OK or REQUEST_ERROR")
		}
	}
	a.connect(subscriberRole, func(subscriber *moqt.Session) {
		a.subscribe(subscriber, testTrack, func(error) { answered = true; review() })
		a.after(500*time.Millisecond, func() {
			a.connect(publisherRole, func(publisher *moqt.Session) {
				a.announce(publisher, func(*moqt.Announcement) { announced = true; review() })
			})
		})
	})
}
