//go:build real

package real

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestImagesReachAModelAsPillowMakesThem(t *testing.T) {
	t.Parallel()
	script(t, "images.py", "pixels", t.TempDir())
}

func TestResNetGivesPillowsTopClass(t *testing.T) {
	t.Parallel()
	script(t, "images.py", "resnet", rig.Tool(t, "resnet"), t.TempDir())
}

func TestTritonTakesAFolderOfPhotosAndNamesTheirLabels(t *testing.T) {
	t.Parallel()
	server, page := rig.Triton(t), rig.NewPage(t, rig.Tool(t, "python/bin"))
	runCase(t, "images.py", "triton", server, page.Folder)

	testkit.Must(t, os.Symlink(rig.Tool(t, "resnet"), filepath.Join(page.Folder, "resnet-50")))
	page.Addresses = []string{"127.0.0.1:8001/inception", server.GRPC + "/photos"}
	output := page.Run("docs/images.md")
	rig.WantOutputOf(t, "docs/images.md", output)
	testkit.WantText(t, output, `china.jpg,"top, right blå"`)
}

func TestOnlyFilesBelowAnS3PrefixAreRead(t *testing.T) {
	t.Parallel()
	s3 := rig.StartS3(t)
	testkit.Must(t, s3.Put(t.Context(), "photos/a b.bin", []byte("four")))
	testkit.Must(t, s3.Put(t.Context(), "secret.bin", []byte("no")))
	paths := "path\na b.bin\ns3://bucket/photos/a b.bin\ngone.bin\n../secret.bin\n"
	command := rig.Worker("score", testkit.WriteFile(t, "in.csv", paths), "--model", "grpc://"+rig.Triton(t).GRPC+"/sizes",
		"--files", "path=s3://bucket/photos")
	command.Env = append(command.Env, s3.Env...)
	outcome := rig.Run(t, command).Want(t, 3, "2 scored, 2 failed", "does not exist", "not below")
	testkit.Equal(t, "sizes", strings.Count(outcome.Stdout, "a b.bin,4,"), 2)
}
