package wire

// The codes that some draft lacks, or numbers otherwise.
const (
	codeInternalError         = 0x0
	codeNotSupported          = 0x3
	codeGoingAway             = 0x6
	codeExcessiveLoad         = 0x9
	codeDuplicateSubscription = 0x19
	codeNamespaceTooLarge     = 0x31
	codeUnsupportedExtension  = 0x33
	codeConflictingFilters    = 0x35
	codeInvalidFilter         = 0x36

	// CodeRedirect is the [RequestError] that comes with a [Redirect].
	CodeRedirect = 0x34

	doneTooFarBehind = 0x5
	doneExpired      = 0x6

	resetCanceled      = 0x1
	resetGoingAway     = 0x4
	resetTooFarBehind  = 0x5
	resetUnknownStatus = 0x6
	resetExpiredToken  = 0x7

	resetUnknownStatus16 = 0x4
)

// requestCode returns the nearest code that the draft has. One that no draft
// knows is passed on.
func (d Draft) requestCode(code uint64) uint64 {
	switch code {
	case codeGoingAway, codeExcessiveLoad, codeNamespaceTooLarge, CodeRedirect:
		return bit(d >= Draft18, code)
	case codeUnsupportedExtension:
		if d < Draft18 {
			return codeNotSupported
		}
	case codeConflictingFilters, codeInvalidFilter:
		if d < Draft19 {
			return codeNotSupported
		}
	case codeDuplicateSubscription:
		return bit(d < Draft19, code)
	}
	return code
}

// doneStatus16 translates a status to draft 16 or from it.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-16.html#name-publish_done-codes
func doneStatus16(status uint64) uint64 {
	switch status {
	case doneTooFarBehind:
		return doneExpired
	case doneExpired:
		return doneTooFarBehind
	case codeExcessiveLoad:
		return codeInternalError
	}
	return status
}

// EncodeReset returns the draft's nearest code for a stream's reset.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-16.html#name-data-stream-reset-error-cod
func (d Draft) EncodeReset(code uint64) uint64 {
	if d == Draft16 {
		switch code {
		case resetUnknownStatus:
			return resetUnknownStatus16
		case resetGoingAway, resetTooFarBehind, resetExpiredToken, codeExcessiveLoad:
			return resetCanceled // PUBLISH_DONE says more
		}
	}
	return code
}

// DecodeReset undoes [Draft.EncodeReset], as far as it can be undone.
func (d Draft) DecodeReset(code uint64) uint64 {
	if d == Draft16 && code == resetUnknownStatus16 {
		return resetUnknownStatus
	}
	return code
}
