module github.com/plait-quic/plait/bench/peers

go 1.26.0

replace github.com/plait-quic/plait => ../..

require (
	github.com/plait-quic/plait v0.0.0-00010101000000-000000000000
	github.com/quic-go/quic-go v0.66.0
	golang.org/x/net v0.64.0
	golang.org/x/sys v0.50.0
)

require (
	github.com/pelletier/go-toml/v2 v2.4.3 // indirect
	golang.org/x/crypto v0.60.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)
