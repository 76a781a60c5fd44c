package images

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"math"
	"net/http"
	"strconv"

	"github.com/bep/imagemeta"
	"github.com/disintegration/imaging"
	"golang.org/x/image/webp"
)

type format struct {
	readHeader func(io.Reader) (image.Config, error)
	decode     func(io.Reader) (image.Image, error)
	metadata   imagemeta.ImageFormat
}

var formats = map[string]format{
	"image/jpeg": {jpeg.DecodeConfig, jpeg.Decode, imagemeta.JPEG},
	"image/png":  {png.DecodeConfig, png.Decode, imagemeta.PNG},
	"image/webp": {webp.DecodeConfig, webp.Decode, imagemeta.WebP},
}

// file is an image of which only the header has been read.
type file struct {
	format
	image.Config
	data []byte
	// orientation is EXIF's, from 1 to 8.
	orientation int
}

func inspect(data []byte) (f file, err error) {
	kind := http.DetectContentType(data)
	known, isKnown := formats[kind]
	if !isKnown {
		return f, fmt.Errorf("the image is no JPEG, PNG or WebP, but %d bytes of %s", len(data), kind)
	}
	f = file{format: known, data: data}
	f.Config, err = f.readHeader(bytes.NewReader(data))
	if err != nil || f.Width <= 0 || f.Height <= 0 {
		return f, errDamaged(cmp.Or(err, errors.New("it has no pixels")))
	}
	f.readOrientation()
	return f, nil
}

func errDamaged(err error) error {
	return fmt.Errorf("the image is damaged, or of a rare kind: %w", err)
}

// readOrientation takes damaged metadata for none, as viewers do.
func (f *file) readOrientation() {
	_, _ = imagemeta.Decode(imagemeta.Options{
		R:           bytes.NewReader(f.data),
		ImageFormat: f.metadata,
		Sources:     imagemeta.EXIF,
		HandleTag: func(tag imagemeta.TagInfo) error {
			if tag.Tag != "Orientation" {
				return nil
			}
			f.orientation, _ = strconv.Atoi(fmt.Sprint(tag.Value))
			return imagemeta.ErrStopWalking
		},
	})
}

// turns set a picture of each orientation upright.
var turns = map[int]func(image.Image) *image.NRGBA{
	2: imaging.FlipH, 3: imaging.Rotate180, 4: imaging.FlipV,
	5: imaging.Transpose, 6: imaging.Rotate270, 7: imaging.Transverse, 8: imaging.Rotate90,
}

func (f file) liesOnItsSide() bool { return 5 <= f.orientation && f.orientation <= 8 }

// bytes is the memory that decoding takes.
func (f file) bytes() float64 {
	perPixel := 4.0
	switch {
	case f.metadata == imagemeta.JPEG:
		perPixel = jpegBytesPerPixel(f.data)
	case f.ColorModel == color.RGBA64Model || f.ColorModel == color.NRGBA64Model:
		perPixel = 8
	}
	return perPixel * float64(f.Width) * float64(f.Height)
}

// jpegBytesPerPixel reads the frame's header. A progressive file needs four more bytes for each sample.
func jpegBytesPerPixel(data []byte) float64 {
	const baseline, progressive, worst = 0xC0, 0xC2, 24
	for rest := data[2:]; len(rest) > 11 && rest[0] == 0xFF; {
		if marker := rest[1]; marker < baseline || marker > progressive {
			rest = rest[min(len(rest), 2+int(binary.BigEndian.Uint16(rest[2:]))):]
			continue
		}
		samples := float64(rest[9])
		if across, down := float64(rest[11]>>4), float64(rest[11]&15); samples == 3 {
			samples = 1 + 2/(across*down)
		}
		if rest[1] == progressive {
			return 5 * samples
		}
		return samples
	}
	return worst
}

// pixels drops any transparency and keeps the colours behind it, as Pillow's convert("RGB") does.
func (f file) pixels() (image.Image, error) {
	picture, err := f.decode(bytes.NewReader(f.data))
	if err != nil {
		return nil, errDamaged(err)
	}
	switch p := picture.(type) {
	case *image.NRGBA:
		for alpha := 3; alpha < len(p.Pix); alpha += 4 {
			p.Pix[alpha] = 0xFF
		}
	case *image.NRGBA64:
		for alpha := 6; alpha < len(p.Pix); alpha += 8 {
			p.Pix[alpha], p.Pix[alpha+1] = 0xFF, 0xFF
		}
	case *image.Paletted:
		for i, entry := range p.Palette {
			opaque := color.NRGBAModel.Convert(entry).(color.NRGBA)
			opaque.A = 0xFF
			p.Palette[i] = opaque
		}
	case *image.NYCbCrA:
		picture = &p.YCbCr
	}
	if planes, isLossy := picture.(*image.YCbCr); isLossy && f.metadata == imagemeta.WebP {
		widenRange(planes)
	}
	return picture, nil
}

// widenRange is for lossy WebP, which has video's narrow range of values. Its decoder passes them off as JPEG's.
func widenRange(planes *image.YCbCr) {
	stretch := func(plane []uint8, from, to, factor float64) {
		var wide [256]uint8
		for narrow := range wide {
			wide[narrow] = uint8(min(max(math.Round((float64(narrow)-from)*factor+to), 0), 255))
		}
		for i, narrow := range plane {
			plane[i] = wide[narrow]
		}
	}
	stretch(planes.Y, 16, 0, 255.0/219)
	stretch(planes.Cb, 128, 128, 255.0/224)
	stretch(planes.Cr, 128, 128, 255.0/224)
}
