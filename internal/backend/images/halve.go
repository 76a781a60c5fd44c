package images

import "image"

// reducingGap is Pillow's name for how many times its final size a picture has to stay, so that
// averaging its pixels first hardly shows.
const reducingGap = 2

// halveTowards spares the filter most of a large photo, for which that takes longer than decoding.
// Only even sizes are halved, so that no pixel shifts.
func halveTowards(picture image.Image, to image.Point) image.Image {
	p, hasPlanes := picture.(*image.YCbCr)
	if !hasPlanes {
		return picture
	}
	for {
		half := p.Rect.Size().Div(2)
		if half.Mul(2) != p.Rect.Size() || half.X < reducingGap*to.X || half.Y < reducingGap*to.Y {
			return p
		}
		switch p.SubsampleRatio {
		case image.YCbCrSubsampleRatio420:
			// Its colours have that size already.
			p.SubsampleRatio = image.YCbCrSubsampleRatio444
		case image.YCbCrSubsampleRatio444:
			halveInPlace(p.Cb, p.CStride, half)
			halveInPlace(p.Cr, p.CStride, half)
		default:
			return p
		}
		halveInPlace(p.Y, p.YStride, half)
		p.Rect = image.Rectangle{Max: half}
	}
}

func halveInPlace(plane []uint8, stride int, half image.Point) {
	for y := range half.Y {
		upper := plane[2*y*stride:][:2*half.X]
		lower := plane[(2*y+1)*stride:][:2*half.X]
		averages := plane[y*stride:][:half.X]
		for x := range averages {
			sum := int(upper[2*x]) + int(upper[2*x+1]) + int(lower[2*x]) + int(lower[2*x+1])
			// Halves round up and down in turn, or the picture would get brighter.
			averages[x] = uint8((sum + 1 + x&1) / 4)
		}
	}
}
