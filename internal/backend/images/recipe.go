package images

import (
	"cmp"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/disintegration/imaging"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

const squash, crop = "squash", "crop"

// Fits are the ways to give an image the model's size.
var Fits = []string{squash, crop}

// Scales are the ways to make numbers of its pixels.
var Scales = []string{"none", "unit", "inception", "imagenet"}

// scale makes (pixel * factor - mean) / deviation. The lists have a value for each channel, or one for all.
type scale struct {
	factor          float64
	mean, deviation []float64
}

var scales = map[string]scale{
	"none":      {1, []float64{0}, []float64{1}},
	"unit":      {1.0 / 255, []float64{0}, []float64{1}},
	"inception": {1.0 / 255, []float64{0.5}, []float64{0.5}},
	"imagenet":  {1.0 / 255, []float64{0.485, 0.456, 0.406}, []float64{0.229, 0.224, 0.225}},
}

// layout is an input that holds an image. Its size may be open.
type layout struct {
	dataType model.DataType
	size     image.Point
	channels int
	// hasOwnBatchAxis marks a model that takes exactly one image.
	channelsLast, hasOwnBatchAxis bool
}

// layoutOf goes by the format or the shape. Hugging Face's exports leave even the channels open.
func layoutOf(in model.TensorSpec, isHuggingFace bool) (l layout, isImage bool) {
	shape := in.Shape
	l = layout{dataType: in.Type, hasOwnBatchAxis: len(shape) == 4 && shape[0] == 1}
	if l.hasOwnBatchAxis {
		shape = shape[1:]
	}
	if len(shape) != 3 || !number.IsFloatType(in.Type) && in.Type != model.Uint8 {
		return l, false
	}
	isChannels := func(size int) bool { return size == 1 || size == 3 }
	switch {
	case in.Image != nil && in.Image.Format != "":
		l.channelsLast = in.Image.Format == "NHWC"
	case isChannels(shape[0]) != isChannels(shape[2]):
		l.channelsLast = isChannels(shape[2])
	case isHuggingFace && shape[0] == -1:
		shape = []int{3, shape[1], shape[2]}
	default:
		return l, false
	}
	l.channels, l.size = shape[0], image.Pt(shape[2], shape[1])
	if l.channelsLast {
		l.channels, l.size = shape[2], image.Pt(shape[1], shape[0])
	}
	return l, isChannels(l.channels)
}

func (l layout) bytes() int {
	return l.channels * max(0, l.size.X) * max(0, l.size.Y) * l.dataType.Size()
}

func (l layout) shape(rows int) []int {
	shape := []int{rows}
	if l.hasOwnBatchAxis {
		shape = append(shape, 1)
	}
	if l.channelsLast {
		return append(shape, l.size.Y, l.size.X, l.channels)
	}
	return append(shape, l.channels, l.size.Y, l.size.X)
}

// geometry resizes an image, and then takes its middle.
type geometry struct {
	// resized is its size, or with keepsShape the least size that it has to cover.
	resized, middle image.Point
	keepsShape      bool
}

// recipe makes an input's values of a picture.
type recipe struct {
	layout
	geometry
	scale
	filter string
	// values has each channel's for each pixel value, as the tensor holds them.
	values [][]byte
}

var filters = map[string]imaging.ResampleFilter{
	"nearest": imaging.NearestNeighbor, "lanczos": imaging.Lanczos,
	"bilinear": imaging.Linear, "bicubic": imaging.CatmullRom,
}

// newRecipe guesses nothing. Its error says what is lacking.
func newRecipe(l layout, p Preprocessor, options Options) (r *recipe, err error) {
	r = &recipe{layout: l}
	if l.dataType == model.Uint8 {
		options.Scale = cmp.Or(options.Scale, "none")
	}
	if !p.Exists() && (options.Fit == "" || options.Scale == "") {
		return r, fmt.Errorf("no file says how the model's were prepared; give %s and %s, as in its training",
			setting.ImageFit.With(strings.Join(Fits, "|")), setting.ImageScale.With(strings.Join(Scales, "|")))
	}
	r.filter, err = p.filter()
	err = cmp.Or(err, p.checkKnown(), r.chooseGeometry(p, options.Fit), r.chooseScale(p, options.Scale))
	if err != nil {
		return r, err
	}
	for channel := range l.channels {
		mean, deviation := r.mean[channel%len(r.mean)], r.deviation[channel%len(r.deviation)]
		var values []byte
		for pixel := range 256 {
			var fits bool
			values, fits = number.Float((float64(pixel)*r.factor-mean)/deviation).Append(values, l.dataType)
			if !fits {
				return r, fmt.Errorf("the model takes %s, so give %s", l.dataType, setting.ImageScale.With("none"))
			}
		}
		r.values = append(r.values, values)
	}
	return r, nil
}

func (r *recipe) chooseGeometry(p Preprocessor, fit string) (err error) {
	if fit != "" && !slices.Contains(Fits, fit) {
		return fmt.Errorf("%s is %q, and not %s or %s", setting.ImageFit, fit, squash, crop)
	}
	r.geometry, err = p.geometry()
	isOpen := r.size.X < 0 || r.size.Y < 0
	if isOpen && r.middle != (image.Point{}) {
		r.size = r.middle
	}
	switch {
	case r.size.X < 0 || r.size.Y < 0:
		return fmt.Errorf("the model leaves their size open; export it with a fixed one, or a %s", PreprocessorFile)
	case fit != "":
		r.geometry = geometry{resized: r.size, middle: r.size, keepsShape: fit == crop}
	case err != nil:
		return fmt.Errorf("%s %w; give %s", PreprocessorFile, err, setting.ImageFit)
	case r.middle != r.size:
		return fmt.Errorf("%s gives them the size %v, and the model takes %v; give %s",
			PreprocessorFile, r.middle, r.size, setting.ImageFit)
	}
	return nil
}

func (r *recipe) chooseScale(p Preprocessor, name string) error {
	r.scale = scales[name]
	if name == "" {
		r.scale = p.scale()
	}
	fits := func(values []float64) bool { return len(values) == 1 || len(values) == r.channels }
	if !fits(r.mean) || !fits(r.deviation) {
		return fmt.Errorf("their scale needs a mean and a deviation for %d channels; give a %s that has them",
			r.channels, setting.ImageScale)
	}
	return nil
}

func (r *recipe) describe() string {
	resizing := "is squashed to"
	if r.keepsShape {
		resizing = "is scaled to cover"
	}
	return fmt.Sprintf("%s %dx%d (%s), and its middle %dx%d is taken; values: (pixel * %.4g - %v) / %v",
		resizing, r.resized.X, r.resized.Y, r.filter, r.size.X, r.size.Y, r.factor, r.mean, r.deviation)
}

// resizedOf is for the picture as it is stored, which is turned only once it is small.
func (r *recipe) resizedOf(f file) image.Point {
	to := r.resized
	if f.liesOnItsSide() {
		to = image.Pt(to.Y, to.X)
	}
	switch {
	case !r.keepsShape:
		return to
	case f.Width*to.Y <= f.Height*to.X:
		return image.Pt(to.X, to.X*f.Height/f.Width)
	}
	return image.Pt(to.Y*f.Width/f.Height, to.Y)
}

// bytesToResize is for the picture after each of the two passes, and after the turn.
func (r *recipe) bytesToResize(f file) float64 {
	to := r.resizedOf(f)
	return 4 * float64(to.X) * float64(f.Height+2*to.Y)
}

func (r *recipe) fit(picture image.Image, f file) *image.NRGBA {
	to := r.resizedOf(f)
	if r.filter != "nearest" {
		picture = halveTowards(picture, to)
	}
	small := imaging.Resize(picture, to.X, to.Y, filters[r.filter])
	if turn := turns[f.orientation]; turn != nil {
		small = turn(small)
	}
	corner := small.Rect.Size().Sub(r.size).Div(2)
	return small.SubImage(image.Rectangle{Min: corner, Max: corner.Add(r.size)}).(*image.NRGBA)
}

func (r *recipe) write(into []byte, picture *image.NRGBA) {
	size := r.dataType.Size()
	pixelStep, channelStep := size, size*r.size.X*r.size.Y
	if r.channelsLast {
		pixelStep, channelStep = size*r.channels, size
	}
	at := 0
	for y := range r.size.Y {
		for pixel := range slices.Chunk(picture.Pix[y*picture.Stride:][:4*r.size.X], 4) {
			if r.channels == 1 {
				pixel[0] = uint8((299*int(pixel[0]) + 587*int(pixel[1]) + 114*int(pixel[2]) + 500) / 1000)
			}
			for channel, values := range r.values {
				copy(into[at+channel*channelStep:], values[int(pixel[channel])*size:][:size])
			}
			at += pixelStep
		}
	}
}
