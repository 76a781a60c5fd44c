package trees

import (
	"math"
	"sync"
)

// points are four values of t between 0 and 1, and their weights in an integral.
type points struct{ t, weight four }

// gaussRules has the result of gaussPoints by its argument.
var gaussRules sync.Map

// gaussPoints is the Gauss-Legendre rule with so many times four points. It is exact for
// polynomials of a degree below twice their number.
func gaussPoints(fours int) []points {
	if known, ok := gaussRules.Load(fours); ok {
		return known.([]points)
	}
	count := 4 * fours
	rule := make([]points, fours)
	for i := range rule {
		first := float64(4 * i)
		roots := each(four{first, first + 1, first + 2, first + 3}, func(index float64) float64 {
			return legendreRoot(count, index)
		})
		rule[i].t = each(roots, func(root float64) float64 { return (root + 1) / 2 })
		rule[i].weight = each(roots, func(root float64) float64 {
			_, slope := legendre(count, root)
			return 1 / ((1 - root*root) * slope * slope)
		})
	}
	gaussRules.Store(fours, rule)
	return rule
}

// legendreRoot improves the usual first guess by Newton's method.
func legendreRoot(degree int, index float64) float64 {
	const steps = 10
	root := math.Cos(math.Pi * (index + 0.75) / (float64(degree) + 0.5))
	for range steps {
		value, slope := legendre(degree, root)
		root -= value / slope
	}
	return root
}

func legendre(degree int, x float64) (value, slope float64) {
	value, lower := x, 1.0
	for n := 2.0; n <= float64(degree); n++ {
		value, lower = ((2*n-1)*x*value-(n-1)*lower)/n, value
	}
	return value, float64(degree) * (x*value - lower) / (x*x - 1)
}
