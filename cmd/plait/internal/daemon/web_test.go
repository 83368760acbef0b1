package daemon

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestMetricsLeaveTheHostOnlyOnRequest(t *testing.T) {
	d := &Daemon{started: newFolder(t).load("")}
	for _, key := range []string{"http", "https", "metrics"} {
		for bound, loopback := range map[string]bool{"127.0.0.1:80": true, "[::1]:80": true, "[::]:80": false, "192.0.2.1:80": false} {
			_, route := d.handler(site{key: key}, bound).Handler(httptest.NewRequest(http.MethodGet, "/metrics", nil))
			if (route != "") != (loopback || key == "metrics") {
				t.Errorf("--%s %s serves %q", key, bound, route)
			}
		}
	}
}
