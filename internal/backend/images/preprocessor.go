package images

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/report/errtext"
)

// PreprocessorFile marks a folder as an image model's.
const PreprocessorFile = "preprocessor_config.json"

// Preprocessor is that file of Hugging Face's.
type Preprocessor struct {
	gjson.Result
	// ModelType is that of the config.json beside it. It stands for the class, if the file names none.
	ModelType string
}

// Some classes give a bare size, or none, another meaning than others do.
var (
	squashing = []string{"vit", "deit", "beit"}
	cropping  = []string{"clip", "bit", "mobilenetv1", "mobilenetv2"}
)

// convNext, which ResNet uses, crops a share of the image below this size, and squashes from it on.
const convNext, convNextSquashesFrom = "convnext", 384

var classEnding = regexp.MustCompile(`(ImageProcessor|FeatureExtractor)(Fast|Pil)?$`)

func (p Preprocessor) class() string {
	name := cmp.Or(p.Get("image_processor_type").Str, p.Get("feature_extractor_type").Str, p.ModelType)
	return strings.ToLower(classEnding.ReplaceAllString(name, ""))
}

// isOn holds for a step that is not turned off.
func (p Preprocessor) isOn(step string) bool { return p.Get(step).Type != gjson.False }

var known = strings.Fields(`do_resize size resample do_center_crop crop_size do_rescale rescale_factor do_normalize
	image_mean image_std do_convert_rgb image_processor_type feature_extractor_type processor_class
	data_format default_to_square _valid_processor_keys`)

func (p Preprocessor) checkKnown() (err error) {
	p.ForEach(func(key, value gjson.Result) bool {
		isKnown := slices.Contains(known, key.Str) || key.Str == "crop_pct" && p.class() == convNext
		if !isKnown && value.Type != gjson.Null && value.Type != gjson.False {
			err = fmt.Errorf("%s sets %s, which is not supported; take it out if it changes nothing",
				PreprocessorFile, errtext.Quote(key.Str))
		}
		return err == nil
	})
	return err
}

func (p Preprocessor) filter() (string, error) {
	byNumber := map[string]string{"": "bilinear", "0": "nearest", "1": "lanczos", "2": "bilinear", "3": "bicubic"}
	name, isKnown := byNumber[p.Get("resample").String()]
	if !isKnown {
		return "", fmt.Errorf("%s has a resample other than 0 to 3, which is not supported", PreprocessorFile)
	}
	return name, nil
}

// sizeIn is zero for a value that is none.
func sizeIn(value gjson.Result) image.Point {
	const largest = 1 << 13
	side := func(key string) int {
		return int(min(max(cmp.Or(value.Get(key).Num, value.Get("shortest_edge").Num, value.Num), 0), largest))
	}
	return image.Pt(side("width"), side("height"))
}

// geometry has the middle even with an error, if the file gives a size.
func (p Preprocessor) geometry() (geometry, error) {
	size := p.Get("size")
	g := geometry{resized: sizeIn(size), middle: sizeIn(size)}
	crops := p.Get("crop_size").Exists() && p.isOn("do_center_crop")
	if crops {
		g.middle = sizeIn(p.Get("crop_size"))
	}
	isBare := size.Type == gjson.Number
	g.keepsShape = size.Get("shortest_edge").Exists() || isBare && slices.Contains(cropping, p.class())
	switch {
	case !p.isOn("do_resize") || min(g.middle.X, g.middle.Y) == 0 || size.Get("longest_edge").Exists():
		return geometry{}, errors.New("gives them no one size")
	case p.class() == convNext:
		g.keepsShape = g.middle.X < convNextSquashesFrom
		if share := cmp.Or(p.Get("crop_pct").Num, 0.875); g.keepsShape {
			g.resized = image.Pt(1, 1).Mul(int(float64(g.middle.X) / share))
		}
	case isBare && !g.keepsShape && !slices.Contains(squashing, p.class()), g.keepsShape && !crops:
		return g, errors.New("does not say whether they are squashed or cropped")
	}
	if g.middle.X > g.resized.X || g.middle.Y > g.resized.Y {
		return g, errors.New("pads them, which is not supported")
	}
	return g, nil
}

// scale lacks the mean and the deviation if the file leaves them to its class.
func (p Preprocessor) scale() scale {
	s := scales["none"]
	if p.isOn("do_rescale") {
		s.factor = cmp.Or(p.Get("rescale_factor").Num, 1.0/255)
	}
	numbers := func(key string) (all []float64) {
		for _, value := range p.Get(key).Array() {
			all = append(all, value.Num)
		}
		return all
	}
	if p.isOn("do_normalize") {
		s.mean, s.deviation = numbers("image_mean"), numbers("image_std")
	}
	return s
}
