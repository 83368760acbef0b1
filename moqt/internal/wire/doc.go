// Package wire holds MoQT's messages in a form that no draft owns, and each
// draft's framing of them behind the [Draft] interface.
//
// Properties stay encoded, as draft 18 encodes them, because relays forward
// them untouched. A draft with other integers transcodes them at its edge.
//
// The package imports nothing else of Plait's.
package wire
