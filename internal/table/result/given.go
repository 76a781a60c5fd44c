package result

// Given is the rows that a result was made of.
type Given interface {
	Rows() int
	// Features takes rows in their order. It may list one name several times, for other rows.
	Features(rows []int) []Feature
}

// Feature is what some rows have for one input of a model, before a null is filled. It is the same from any format.
type Feature struct {
	Name string
	// IsCategorical says that the model takes its numbers for names.
	IsCategorical bool
	Numbers       []float64
	Texts         []string
	// Others counts the values that are neither, such as lists and times.
	Nulls, Others int
}

// Values counts all but the nulls.
func (f Feature) Values() int { return len(f.Numbers) + len(f.Texts) + f.Others }
