// Package udp drives event loops in real time, over sockets.
//
// On Linux each loop has its own sockets and one goroutine, which moves batches
// with recvmmsg, sendmmsg and segmentation offload, and sleeps on a timerfd.
// Elsewhere, and for a caller's own [net.PacketConn], a portable driver runs one
// loop with a system call for each datagram, on Go's timers and without ECN.
//
// Of Plait's packages it imports only dgram.
package udp
