module example.com/vegas

go 1.26.0

require github.com/plait-quic/plait v0.0.0

replace github.com/plait-quic/plait => ../..
