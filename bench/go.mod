module github.com/tidegate/tidegate/bench

go 1.26.0

require (
	github.com/HdrHistogram/hdrhistogram-go v1.4.0
	github.com/coder/websocket v1.8.15
	golang.org/x/sync v0.25.0
	golang.org/x/sys v0.51.0
)
