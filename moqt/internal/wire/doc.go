// Package wire holds MoQT's messages in a form that no draft owns, and each
// draft's framing of them behind [Draft].
//
// Properties stay encoded, with the integers of draft 18 and later, because
// relays forward them untouched. Codes have the values of those drafts too.
// Draft 16 translates both at its edge.
//
// The package imports nothing else of Plait's.
package wire
