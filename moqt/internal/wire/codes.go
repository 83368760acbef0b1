package wire

// The codes that some draft lacks, or numbers otherwise.
const (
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

// known returns the code if it is among those below 64 that the mask has, and
// INTERNAL_ERROR if not. So a relay passes on no code that it cannot vouch for.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-18.html#name-grease
func known(code, mask uint64) uint64 { return bit(mask>>code&1 != 0, code) }

// A bit for each code of draft 16, and for those that later drafts added.
const (
	requestCodes16 = 0x3f | 0x7<<0x10 | 1<<codeDuplicateSubscription | 1<<0x20 | 1<<0x30 | 1<<0x32
	requestCodes18 = requestCodes16 | 1<<codeGoingAway | 1<<codeExcessiveLoad | 1<<codeNamespaceTooLarge |
		1<<codeUnsupportedExtension | 1<<CodeRedirect
	requestCodes19 = requestCodes18&^(1<<codeDuplicateSubscription) | 1<<codeConflictingFilters | 1<<codeInvalidFilter

	doneStatuses16 = 0x7f | 1<<0x8 | 1<<0x12
	doneStatuses18 = doneStatuses16 | 1<<codeExcessiveLoad
	resetCodes16   = 0x1f | 1<<0x12
	resetCodes18   = 0xff | 1<<codeExcessiveLoad | 1<<0x12
)

func (d Draft) knownRequestCode(code uint64) uint64 {
	switch d {
	case Draft16:
		return known(code, requestCodes16)
	case Draft18:
		return known(code, requestCodes18)
	default:
		return known(code, requestCodes19)
	}
}

// requestCode returns the nearest code that the draft has.
func (d Draft) requestCode(code uint64) uint64 {
	nearest := d.knownRequestCode(code)
	if nearest != code && (code == codeUnsupportedExtension || code == codeConflictingFilters || code == codeInvalidFilter) {
		return codeNotSupported
	}
	return nearest
}

// doneStatus16 translates a status to draft 16 or from it.
// https://www.ietf.org/archive/id/draft-ietf-moq-transport-16.html#name-publish_done-codes
func doneStatus16(status uint64) uint64 {
	switch status {
	case doneTooFarBehind:
		return doneExpired
	case doneExpired:
		return doneTooFarBehind
	}
	return known(status, doneStatuses16)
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
	switch {
	case d != Draft16:
		return known(code, resetCodes18)
	case code == resetUnknownStatus16:
		return resetUnknownStatus
	}
	return known(code, resetCodes16)
}
