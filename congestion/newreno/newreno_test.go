package newreno_test

import (
	"testing"

	"github.com/plait-quic/plait/congestion"
	"github.com/plait-quic/plait/congestion/cctest"
	"github.com/plait-quic/plait/congestion/internal/script"
	"github.com/plait-quic/plait/congestion/newreno"
)

func TestConformance(t *testing.T) { cctest.Run(t, newreno.New) }

func TestGrowsOnePacketPerRoundHoweverItIsAcknowledged(t *testing.T) {
	for _, perAck := range []int{1, 2, 64} {
		s := script.New(t, newreno.New)
		s.Rounds(4, perAck)
		s.Lose(congestion.Loss{})
		s.Rounds(20, perAck)
		s.Want("twenty rounds after halving to 80", 99.5, 100)
	}
}
