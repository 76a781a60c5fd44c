package files

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestASlowTransferGoesOnAndASilentOneEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		go func() {
			for range 10 {
				time.Sleep(maxSilence - time.Nanosecond)
				_, _ = far.Write([]byte("x"))
			}
		}()
		data, err := io.ReadAll(watchedConn{near})
		testkit.Equal(t, "bytes", len(data), 10)
		testkit.WantError(t, err, "timeout")
	})
}
