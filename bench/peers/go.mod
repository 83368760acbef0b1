module github.com/plait-quic/plait/bench/peers

go 1.26.0

replace github.com/plait-quic/plait => ../..

require (
	github.com/chromedp/cdproto v0.161.4
	github.com/chromedp/chromedp v0.24.8
	github.com/plait-quic/plait v0.0.0-00010101000000-000000000000
	github.com/quic-go/quic-go v0.66.0
	github.com/quic-go/webtransport-go v0.14.0
	golang.org/x/net v0.64.0
	golang.org/x/sys v0.50.0
)

require (
	github.com/dunglas/httpsfv v1.1.1 // indirect
	github.com/go-json-experiment/json v0.0.0-20260213210345-44df1a37e875 // indirect
	github.com/pelletier/go-toml/v2 v2.4.3 // indirect
	github.com/quic-go/qpack v0.6.0 // indirect
	golang.org/x/crypto v0.60.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)
