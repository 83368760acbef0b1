package lab

// A Report holds the figures of a scenario's runs. Its JSON is that of
// "plait lab --json". All figures but Startup leave out the warm-up.
type Report struct {
	Scenario string `json:"scenario"`
	Runs     int    `json:"runs"`
	Seed     uint64 `json:"seed"`
	// Method is "simulated" or "emulated".
	Method string `json:"method"`
	// Duration and Warmup are in seconds.
	Duration float64  `json:"duration_s"`
	Warmup   float64  `json:"warmup_s"`
	Results  []Result `json:"results"`
}

// A Result holds the figures of one config.
type Result struct {
	Config string `json:"config"`
	// MeteredShare is the share of the bytes sent to the client that took a path
	// labelled cost_class=metered.
	MeteredShare float64 `json:"metered_share"`
	// Overhead is the IP bytes sent on the links, in both directions, for each
	// byte that reached the application, minus one.
	Overhead float64      `json:"overhead"`
	Paths    []PathResult `json:"paths"`
	// Flows end with the rivals, which count in none of the figures above.
	Flows []FlowResult `json:"flows"`
	// Failures says in which runs a connection or a flow ended early, and why.
	Failures []string `json:"failures,omitempty"`

	record record
}

// A PathResult holds the figures of one path.
type PathResult struct {
	Name string `json:"name"`
	// Bytes is the IP bytes sent to the client, over all runs.
	Bytes int64 `json:"bytes"`
}

// A FlowResult holds the figures of one flow. Times are in milliseconds.
type FlowResult struct {
	Name string `json:"name"`
	// Kind is "svc", "bulk", "messages" or "rival".
	Kind string `json:"kind"`
	// Sent counts the frames or messages of all runs, or the bytes of a bulk flow.
	// Delivered is those of them that arrived whole and correct.
	Sent      int64 `json:"sent"`
	Delivered int64 `json:"delivered"`
	// Goodput is in Mbit/s, and the mean of the runs.
	Goodput float64 `json:"goodput_mbit"`
	// Latency is from when an item was due until the application could use it,
	// which for a frame takes all that it refers to.
	Latency Summary `json:"latency_ms"`
	// Worst is a run's highest latency, Buffer its highest minus its lowest, and
	// Startup that of its very first item. They are medians over the runs.
	Worst   float64 `json:"worst_ms"`
	Buffer  float64 `json:"buffer_ms"`
	Startup float64 `json:"startup_ms"`
	// Completion is, for a video, from a frame's first packet to the last
	// acknowledgment. It hides queueing at the sender.
	Completion Summary `json:"fct_ms"`
	// Arrival is, for a video, from when a frame was due until it was whole, by
	// type: "IDR" and "P".
	Arrival map[string]Summary `json:"arrival_ms,omitempty"`
	// CodeRate is source symbols over all symbols.
	CodeRate float64 `json:"code_rate"`

	latencies []float64 // in order
}

// A Summary describes times pooled over all runs, or is zero if there are none.
// Percentiles are by nearest rank, so each is a time that was measured.
type Summary struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}
