package momq

import (
	"cmp"
	"fmt"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

const (
	defaultPathWait = 2 * time.Second
	answerWait      = 5 * time.Second
)

// A startup takes a client from SETUP to ready. Rules are sent only after the
// labels, on the same stream, so their answers vouch for both.
type startup struct {
	client   *Client
	paths    int
	pathWait time.Duration
	rules    []Rule
	onReady  func(*moqt.Session)

	stage      stage
	timer      *transport.Timer
	unanswered int
	err        error
}

type stage uint8

const (
	awaitingSetup stage = iota
	awaitingPaths
	awaitingAnswers
	ended
)

func (s *startup) enter(next stage, limit time.Duration) {
	s.stage = next
	s.timer.Reset(s.client.session.Loop().Now().Add(limit))
}

func (s *startup) begin() {
	s.enter(awaitingPaths, s.pathWait)
	s.client.sendLabels()
	s.checkPaths()
}

// checkPaths moves on once both ends can send on every path.
func (s *startup) checkPaths() {
	if s.stage != awaitingPaths {
		return
	}
	conn, open := s.client.session.Conn(), 0
	for _, info := range conn.AppendPaths(nil) {
		status, _ := s.client.reported(info.ID)
		if info.State == transport.PathActive && (status == PathActive || !s.client.negotiated) {
			open++
		}
	}
	if open >= s.paths || s.paths == 1 || !conn.Multipath() {
		s.sendRules()
	}
}

func (s *startup) sendRules() {
	s.enter(awaitingAnswers, answerWait)
	for _, r := range s.rules {
		if err := s.client.Install(r, s.onAnswer); err != nil {
			s.err = cmp.Or(s.err, err)
		} else {
			s.unanswered++
		}
	}
	if s.unanswered == 0 {
		s.ready()
	}
}

func (s *startup) onAnswer(err error) {
	if s.stage != awaitingAnswers {
		return
	}
	s.err = cmp.Or(s.err, err)
	if s.unanswered--; s.unanswered == 0 {
		s.ready()
	}
}

func (s *startup) onTimeout() {
	if s.stage == awaitingPaths {
		s.sendRules()
		return
	}
	s.err = cmp.Or(s.err, fmt.Errorf("the relay has left %d of %d rules unanswered for %v", s.unanswered, len(s.rules), answerWait))
	s.ready()
}

func (s *startup) ready() {
	s.end()
	if s.onReady != nil {
		s.onReady(s.client.session)
	}
}

func (s *startup) end() {
	s.stage = ended
	s.timer.Stop()
}
