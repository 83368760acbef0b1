package moqbench

import (
	"fmt"
	"time"

	"github.com/plait-quic/plait/moqt"
	"github.com/plait-quic/plait/transport"
)

const (
	// minRepeat is the least time between two STARTs, and that between COMPLETIONs.
	minRepeat = 100 * time.Millisecond
	// completionRepeats is how often a track of datagrams, which may be lost, completes.
	completionRepeats = 10
)

// A sender publishes one track: START in group 0, the DATA of group n in group
// n+1, and COMPLETION in a group after those.
type sender struct {
	*feed
	client *client
	out    *moqt.Track
	timer  *transport.Timer
	// stream is the open subgroup, if the track has any.
	stream *moqt.SubgroupWriter

	dataAt              time.Time // when the first DATA is due
	first, last         time.Time // when the first and the latest DATA left
	limit               int       // of DATA objects
	starts, completions int
	sent                int
	late                time.Duration // the most that an object was
}

func newSender(c *client, f *feed) *sender {
	s := &sender{feed: f, client: c, limit: f.objects()}
	config := moqt.TrackConfig{CacheSize: -1}
	if f.TTL > 0 {
		config.Properties = config.Properties.WithUint(moqt.PropertyObjectTimeout, uint64(max(f.TTL.Milliseconds(), 1)))
	}
	s.out = moqt.NewTrack(c.loop, f.name, config)
	s.timer = c.loop.NewTimer(s.tick)
	return s
}

// begin sends START until DATA is due, which is the start delay after at.
func (s *sender) begin(at time.Time) {
	s.dataAt = at.Add(s.StartDelay)
	s.tick()
}

// cutShort completes the track with what has been sent.
func (s *sender) cutShort() {
	if s.limit = s.sent; s.completions == 0 {
		s.tick()
	}
}

func (s *sender) tick() {
	now := s.client.loop.Now()
	switch {
	case s.starts == 0 || now.Before(s.dataAt) && s.limit > 0:
		s.sendStart(now)
	case s.sent < s.limit:
		s.sendData(now)
	default:
		s.sendCompletion(now)
	}
}

// https://datatracker.ietf.org/doc/html/draft-evens-moq-bench#name-synchronize-start-of-benchm
func (s *sender) sendStart(now time.Time) {
	s.write(0, s.starts, s.start().encode())
	s.starts++
	s.timer.Reset(now.Add(min(max(s.StartDelay/10, minRepeat), s.dataAt.Sub(now))))
}

// sendData keeps to the schedule, so that a late object does not delay the rest.
func (s *sender) sendData(now time.Time) {
	if s.sent == 0 {
		if room := s.client.session.Conn().MaxDatagramSize() - datagramHeaderSize; s.Datagrams && s.largestSize() > room {
			s.client.run.abort(fmt.Errorf("%s: objects of %d bytes do not fit in the relay's datagrams, which take %d", s.Title, s.largestSize(), max(room, 0)))
			return
		}
		s.first = now
	}
	s.last, s.late = now, max(s.late, now.Sub(s.first)-s.due(s.sent))
	group, object := s.sent/s.ObjectsPerGroup, s.sent%s.ObjectsPerGroup
	s.write(group+1, object, dataMessage{
		group:      uint64(group),
		object:     uint64(object),
		sinceFirst: uint32(now.Sub(s.first).Milliseconds()),
		data:       s.data(s.sent),
	}.encode())
	if s.sent++; object == s.ObjectsPerGroup-1 {
		s.closeStream()
	}
	s.timer.Reset(s.first.Add(s.due(s.sent)))
}

// datagramHeaderSize is the most that MoQT puts before an object here.
const datagramHeaderSize = 20

func (s *sender) sendCompletion(now time.Time) {
	groups := s.groups(s.sent)
	s.write(groups+1, s.completions, completionMessage{
		objects:  uint64(s.sent),
		groups:   uint64(groups),
		duration: uint32(s.last.Sub(s.first).Milliseconds()),
	}.encode())
	s.closeStream()
	s.timer.Stop()
	if s.completions++; s.Datagrams && s.completions < completionRepeats {
		s.timer.Reset(now.Add(minRepeat))
	}
}

func (s *sender) write(group, id int, payload []byte) {
	var err error
	if o := (moqt.Object{Group: uint64(group), ID: uint64(id), Priority: s.Priority, Payload: payload}); s.Datagrams {
		err = s.out.WriteDatagram(o)
	} else {
		if id == 0 {
			s.closeStream()
			s.stream = s.out.OpenSubgroup(moqt.Subgroup{Group: o.Group, Priority: s.Priority, EndOfGroup: true})
		}
		err = s.stream.Write(o)
	}
	if err != nil {
		s.client.run.abort(fmt.Errorf("%s: %w", s.Title, err))
	}
}

func (s *sender) closeStream() {
	if s.stream != nil {
		s.stream.Close()
		s.stream = nil
	}
}
