package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/internal/wire"
)

// version is the tag or commit that Go stamped into the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  worker version",
		Args:    cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			fmt.Printf("volley %s, message format %s, %s %s/%s\n",
				version(), wire.Format, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
