// Command image_tool joins layers and a configuration into the file that docker save would write.
// It is a module of its own, so that programs that embed Volley do not inherit its dependencies.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// order comes on standard input. The Layers are tar files.
type order struct {
	Config       v1.ConfigFile
	Layers, Tags []string
	Destination  string
}

func main() {
	if err := write(); err != nil {
		log.Fatal(err)
	}
}

func write() error {
	var o order
	if err := json.NewDecoder(os.Stdin).Decode(&o); err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &o.Config)
	if err != nil {
		return err
	}
	for _, path := range o.Layers {
		layer, err := tarball.LayerFromFile(path, tarball.WithCompressionLevel(6), tarball.WithCompressedCaching)
		if err != nil {
			return err
		}
		image, err = mutate.AppendLayers(image, layer)
		if err != nil {
			return err
		}
	}
	images := map[name.Tag]v1.Image{}
	for _, text := range o.Tags {
		tag, err := name.NewTag(text)
		if err != nil {
			return err
		}
		images[tag] = image
	}
	var file bytes.Buffer
	if err := tarball.MultiWrite(images, &file); err != nil {
		return err
	}
	// The library lists the tags in any order, and two builds have to be equal.
	tags := `"RepoTags":["` + strings.Join(o.Tags, `","`) + `"]`
	ordered := regexp.MustCompile(`"RepoTags":\[.*?]`).ReplaceAllLiteral(file.Bytes(), []byte(tags))
	return os.WriteFile(o.Destination, ordered, 0o666)
}
