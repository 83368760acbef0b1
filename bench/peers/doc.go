// Package peers tests Plait against other QUIC stacks, and its command compare
// measures it beside them. It is a module of its own, so that Plait's users do
// not depend on those stacks.
//
// Tests against picoquic take the path of its picoquicdemo from the environment
// variable PICOQUICDEMO, and are skipped without it.
package peers
