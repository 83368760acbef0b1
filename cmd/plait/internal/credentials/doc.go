// Package credentials reads what the commands prove themselves with, and whom
// they trust: certificates, which it keeps fresh, tokens and their keys.
//
// It imports moqt/token and the module's internal packages.
package credentials
