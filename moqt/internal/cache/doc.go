// Package cache keeps recent objects for FETCH, within a budget of bytes.
//
// A fetch must tell an object that does not exist from one that is merely not
// here, so the cache also remembers which ranges are known to be empty. It holds
// an object as the pieces that it arrived in, of any type P, and copies none.
//
// The package imports only wire. It has no lock: a budget and its tracks belong
// to one loop.
package cache
