package parallel

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestTheFirstErrorInOrderIsReturned(t *testing.T) {
	err := Each(100, func(i int) error {
		if i%10 == 7 {
			return fmt.Errorf("step %d", i)
		}
		return nil
	})
	testkit.Equal(t, "error", err.Error(), "step 7")
}

func TestResultsComeInTheOrderOfTheirStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queue Queue[int]
		for i := range 3 {
			queue.Start(func() int { time.Sleep(time.Duration(3-i) * time.Second); return i })
		}
		testkit.Equal(t, "ready at once", queue.IsReady(), false)
		testkit.Equal(t, "results", []int{queue.Take(), queue.Take(), queue.Take()}, []int{0, 1, 2})
	})
}
