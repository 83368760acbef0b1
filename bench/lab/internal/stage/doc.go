// Package stage carries out one run: it sets up links, servers and clients,
// sends the flows and records what becomes of them. All of it uses the event
// face, so the same code runs in virtual time and on sockets.
//
// The stack under test is told nothing of a link but its labels. The package
// knows nothing of files, and may import any of Plait's but lab.
package stage
