package rig

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// UnderRace reports whether the tests, and so the worker, are built with -race.
func UnderRace() bool {
	build, _ := debug.ReadBuildInfo()
	return build != nil && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// instrument gives the flags that build the worker as the tests are built: with the race detector, and with
// coverage if they keep theirs in a folder.
func instrument() (flags []string) {
	flag.Parse()
	if UnderRace() {
		flags = append(flags, "-race")
		// A worker that is killed has no exit status to tell of a race.
		_ = os.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+filepath.Join(Shared, "race"))
	}
	if folder := flag.Lookup("test.gocoverdir").Value.String(); folder != "" {
		flags = append(flags, "-cover")
		_ = os.Setenv("GOCOVERDIR", folder)
	}
	return flags
}

// reportRaces prints what the detector has found in any worker.
func reportRaces() (found bool) {
	reports, _ := filepath.Glob(filepath.Join(Shared, "race.*"))
	for _, path := range reports {
		report, _ := os.ReadFile(path)
		fmt.Printf("a worker had a data race:\n%s\n", report)
	}
	return len(reports) > 0
}
