package rig

import (
	"io"
	"net/http"
	"time"
)

var client = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Get returns the status and the body, or 0 and the error.
func Get(url string) (status int, body string) {
	reply, err := client.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = reply.Body.Close() }()
	data, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(data)
}
