// Package player serves the page that lists a relay's broadcasts and plays one.
// The page is the ES modules in the folder page, as they are. Its tests need a
// browser, and are in bench/peers/browser.
//
// Of Plait's packages it imports only internal/selfsigned.
package player
