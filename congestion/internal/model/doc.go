// Package model holds the measurements that BBR and LeoCC both build their model
// of a path from. It imports only congestion.
package model
